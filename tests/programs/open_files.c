// Prints the number of descriptors that it was started with, beyond the first three, and below
// the argument if there is one.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int count = 0, end = argc > 1 ? atoi(argv[1]) : 5000;
    for (int fd = 3; fd < end; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    printf("%d\n", count);
    return 0;
}
