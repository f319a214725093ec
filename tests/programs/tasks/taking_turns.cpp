// Two scopes that overlap without nesting, as those of two coroutines on one thread do.
#include <spantrace.h>

#include <coroutine>

struct Turns {
    struct promise_type {
        Turns get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend() {
            return {};
        }
        std::suspend_never final_suspend() noexcept {
            return {};
        }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};

static Turns wait_in(const char *name) {
    SPANTRACE_SCOPE(name);
    co_await std::suspend_always{};
}

int main(int argc, char **) {
    Turns first = wait_in("first"), second = wait_in("second");
    bool nests = argc > 1;
    (nests ? second : first).handle.resume();
    (nests ? first : second).handle.resume();
}
