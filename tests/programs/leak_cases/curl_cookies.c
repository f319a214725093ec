// curl_cookies ROUNDS: turns on libcurl's cookie engine and resets the handle. It connects nowhere.
#include <stdlib.h>

// From curl/curl.h, so that this file can be linted without it.
enum { CURLOPT_COOKIEFILE = 10031 };
void *curl_easy_init(void);
int curl_easy_setopt(void *handle, int option, ...);
void curl_easy_reset(void *handle);
void curl_easy_cleanup(void *handle);

int main(int argc, char **argv) {
    void *handle = curl_easy_init();
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
        curl_easy_setopt(handle, CURLOPT_COOKIEFILE, "");
        curl_easy_reset(handle);
    }
    curl_easy_cleanup(handle);
    return 0;
}
