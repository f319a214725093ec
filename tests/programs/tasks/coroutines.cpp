// Lazy coroutines that resume on other threads, with a generator, an exception and one that is
// destroyed while it waits. The frames are not on the heap.
#include <spantrace.hpp>

#include "../testing.h"

#include <atomic>
#include <exception>
#include <thread>
#include <vector>

enum { REQUESTS = 10 };

template <typename Promise> struct Owner {
    using promise_type = Promise;
    explicit Owner(Promise &promise)
        : handle(std::coroutine_handle<Promise>::from_promise(promise)) {}
    Owner(Owner &&other) noexcept : handle(std::exchange(other.handle, {})) {}
    ~Owner() {
        if (handle)
            handle.destroy();
    }

    bool await_ready() const {
        return false;
    }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
        handle.promise().caller = caller;
        return handle;
    }
    void await_resume() const {}

    std::coroutine_handle<Promise> handle;
};

struct Promise : spantrace::TaskPromise {
    struct BackToCaller : std::suspend_always {
        std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) noexcept {
            return self.promise().caller;
        }
    };

    static void *operator new(size_t size) {
        alignas(16) static char arena[1 << 16];
        static std::atomic<size_t> used;
        return arena + used.fetch_add((size + 15) / 16 * 16);
    }
    static void operator delete(void *) {}

    Owner<Promise> get_return_object() {
        return Owner<Promise>(*this);
    }
    std::suspend_always initial_suspend() {
        return {};
    }
    BackToCaller final_suspend() noexcept {
        return {};
    }
    auto yield_value(int) {
        return leaving_task(std::suspend_always{});
    }
    void return_void() {}
    void unhandled_exception() {
        std::terminate();
    }

    std::coroutine_handle<> caller = std::noop_coroutine();
};

using Lazy = Owner<Promise>;

static std::coroutine_handle<> parked[REQUESTS + 1];

struct Park : std::suspend_always {
    explicit Park(int place) : place(place) {}
    void await_suspend(std::coroutine_handle<> waiting) const {
        parked[place] = waiting;
    }
    int place;
};

struct Refusing : std::suspend_always {
    static void await_suspend(std::coroutine_handle<>) {
        spantrace_pause_thread(); // for the exception's block
        throw 0;
    }
};

static Lazy rows() {
    [[maybe_unused]] auto task = co_await spantrace::BeginTask{"rows"};
    for (int row = 0;; row++) {
        free(keep(malloc(10)));
        co_yield row;
    }
}

static Lazy query(int place) {
    auto task = co_await spantrace::BeginTask{"query"};
    SPANTRACE_SCOPE("wait");
    void *scratch = keep(malloc(1000));
    co_await Park(place);
    free(scratch);
}

static Lazy request(int place) {
    auto task = co_await spantrace::BeginTask{"request"};
    co_await query(place);
    Lazy reader = rows();
    for (int row = 0; row < 3; row++) {
        reader.handle.resume();
        free(keep(malloc(100)));
    }
    try {
        co_await Refusing{};
    } catch (int) {
        spantrace_resume_thread();
    }
    free(keep(malloc(1)));
}

int main() {
    std::vector<Lazy> requests;
    for (int place = 0; place <= REQUESTS; place++)
        requests.emplace_back(request(place)).handle.resume();
    usleep(30000);
    std::thread workers[REQUESTS];
    for (int place = 0; place < REQUESTS; place++)
        workers[place] = std::thread([place] { parked[place].resume(); });
    for (std::thread &worker : workers)
        worker.join();
}
