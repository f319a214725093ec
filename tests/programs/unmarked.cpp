// Exceptions through functions that --span patches, which have C++'s names.
#include "testing.h"

#include <stdexcept>

namespace shop {

int destructions;

struct Guard {
    ~Guard() {
        destructions++;
    }
};

template <typename T> struct Cart {
    NOINLINE T add(T amount) {
        Guard guard;
        if (amount < 0)
            throw std::invalid_argument("negative");
        return amount + 1;
    }
};

NOINLINE int checkout(int amount) {
    Guard guard;
    return Cart<int>().add(amount) + (int)Cart<double>().add(amount);
}

NOINLINE int checkout(const char *amount) {
    return checkout(atoi(amount));
}

NOINLINE int serve(const char *amount) {
    try {
        return checkout(amount);
    } catch (const std::invalid_argument &) {
        free(keep(malloc(7777)));
        return -1;
    }
}

} // namespace shop

int main() {
    for (int i = 0; i < 100; i++)
        CHECK(shop::serve((char *)keep((char *)"5")) == 12 &&
              shop::serve((char *)keep((char *)"-5")) == -1);
    CHECK(shop::destructions == 100 * (3 + 2));
}
