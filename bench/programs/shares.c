// shares ROUNDS: in each round, part_N does N times the work of part_1. A round is far shorter than
// a tick, so every sample is a fresh draw.
#include <stdint.h>
#include <stdlib.h>

enum { STEPS_PER_PART = 1000 };

// Each step waits for the last, so it takes the same time wherever the loop lies.
#define PART(number)                                                                               \
    static __attribute__((noinline)) uint64_t part_##number(uint64_t value) {                      \
        for (int i = 0; i < (number)*STEPS_PER_PART; i++) {                                        \
            value *= value | 1;                                                                    \
            __asm__ volatile("" : "+r"(value));                                                    \
        }                                                                                          \
        return value;                                                                              \
    }

PART(1)
PART(2)
PART(3)
PART(4)
PART(5)
PART(6)
PART(7)
PART(8)
PART(9)
PART(10)

int main(int argc, char **argv) {
    uint64_t value = 3;
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--)
        value =
            part_10(part_9(part_8(part_7(part_6(part_5(part_4(part_3(part_2(part_1(value))))))))));
    return 0;
}
