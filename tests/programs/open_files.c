// Prints the number of descriptors that it was started with, beyond the first three.
#include <fcntl.h>
#include <stdio.h>

int main(void) {
    int count = 0;
    for (int fd = 3; fd < 5000; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    printf("%d\n", count);
    return 0;
}
