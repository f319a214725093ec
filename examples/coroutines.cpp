// Coroutines that take turns on one thread. An upload waits for the network and keeps a megabyte; a
// health check only takes its turn.
//
//   c++ -std=c++20 -g -Ipreload examples/coroutines.cpp -o coroutines
#include <spantrace.hpp>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <unistd.h>

static std::deque<std::coroutine_handle<>> ready;
static void *volatile uploads[20];

struct Job {
    struct promise_type : spantrace::TaskPromise {
        Job get_return_object() {
            return {};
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
};

struct NextTurn : std::suspend_always {
    void await_suspend(std::coroutine_handle<> job) {
        ready.push_back(job);
    }
};

static Job upload(int number) {
    auto task = co_await spantrace::BeginTask{"upload"};
    for (int part = 0; part < 3; part++)
        co_await NextTurn{};
    SPANTRACE_SCOPE("store");
    uploads[number] = std::malloc(1000000);
    usleep(2000);
}

static Job health() {
    auto task = co_await spantrace::BeginTask{"health"};
    co_await NextTurn{};
}

int main() {
    for (int number = 0; number < 20; number++) {
        upload(number);
        health();
        for (; !ready.empty(); ready.pop_front()) {
            usleep(5000); // the network
            ready.front().resume();
        }
    }
    std::puts("20 uploads");
}
