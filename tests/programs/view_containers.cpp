// Allocates only through the standard library.
#include <vector>

namespace core {
__attribute__((noinline)) void fill(std::vector<long> &numbers) {
    numbers.reserve(100000); // line: reserve
}
} // namespace core

int main() {
    std::vector<long> numbers;
    core::fill(numbers);
    return numbers.capacity() == 0;
}
