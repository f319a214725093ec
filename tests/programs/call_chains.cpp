// Like a compiler: two passes, which allocate 6,000,000 and 4,000,000 bytes, lie under a chain of
// 100 callers that allocate nothing.
#include <cstdlib>

namespace compiler::optimizer::interprocedural {

static void allocate_and_free(int count) {
    for (int i = 0; i < count; i++)
        free(malloc(1000));
}

struct InliningPass {
    static void run() {
        allocate_and_free(6000);
    }
};

struct CleanupPass {
    static void run() {
        allocate_and_free(4000);
    }
};

static void run_passes() {
    InliningPass::run();
    CleanupPass::run();
}

template <int depth> void delegate() {
    if constexpr (depth == 0)
        run_passes();
    else
        delegate<depth - 1>();
}

} // namespace compiler::optimizer::interprocedural

int main() {
    compiler::optimizer::interprocedural::delegate<99>();
}
