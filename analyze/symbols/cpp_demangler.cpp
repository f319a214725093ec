// A short symbol can stand for gigabytes of text. LLVM's printer takes no limit, but it asks for a
// larger buffer when it has filled ours, and there it can be stopped.
#pragma redefine_extname realloc demangler_realloc

#include <csetjmp>
#include <cstddef>
#include <llvm/Demangle/ItaniumDemangle.h>

extern "C" {
#include "analyze/symbols/cpp_demangler.h"

#include "analyze/support/memory.h"
}

namespace {

namespace itanium = llvm::itanium_demangle;

using itanium::Node;

template <typename Part> auto unless_node(Part part) {
    if constexpr (std::is_pointer_v<Part>)
        return nullptr;
    else
        return part;
}

// The parser's source of nodes. It leaves out return types, attributes and constraints, for which
// the library has no option.
class NodeFactory {
  public:
    ~NodeFactory() {
        reset();
    }

    void reset() {
        while (newest) {
            Block *older = newest->older;
            free(newest);
            newest = older;
        }
    }

    template <typename Kind, typename... Parts> Node *makeNode(Parts &&...parts) {
        void *place = allocate(sizeof(Kind));
        if constexpr (std::is_same_v<Kind, itanium::FunctionEncoding>)
            return make_function(place, parts...);
        else if constexpr (std::is_same_v<Kind, itanium::ClosureTypeName>)
            return new (place) Kind(unless_node(parts)...);
        else
            return new (place) Kind(std::forward<Parts>(parts)...);
    }

    void *allocateNodeArray(size_t count) {
        return allocate(count * sizeof(void *));
    }

  private:
    struct alignas(std::max_align_t) Block {
        Block *older;
    };

    template <typename... Parts>
    static Node *make_function(void *place, Node * /* return type */, Node *name, Parts... parts) {
        return new (place) itanium::FunctionEncoding(nullptr, name, unless_node(parts)...);
    }

    void *allocate(size_t size) {
        newest = new (xreallocarray(nullptr, 1, sizeof(Block) + size)) Block{newest};
        return newest + 1;
    }

    Block *newest = nullptr;
};

const char *fixed_buffer;
std::jmp_buf when_full;

void print_until_full(const Node *name, itanium::OutputBuffer *out) {
    fixed_buffer = out->getBuffer();
    if (!setjmp(when_full))
        name->print(*out);
    fixed_buffer = nullptr;
}

} // namespace

extern "C" void *demangler_realloc(void *block, size_t size) noexcept {
    if (block && block == fixed_buffer)
        std::longjmp(when_full, 1);
    return xreallocarray(block, 1, size);
}

size_t cpp_demangle(const char *symbol, char *text, size_t capacity) {
    itanium::ManglingParser<NodeFactory> parser(symbol, symbol + strlen(symbol));
    itanium::OutputBuffer out(text, capacity);
    if (const Node *name = parser.parse())
        print_until_full(name, &out);
    return out.getCurrentPosition();
}
