// Tasks for C++: a scope, a wrapper for a thread pool's jobs, and with C++20 a base for a
// coroutine's promise. None of them allocates. It needs C++11, and includes spantrace.h.
#ifndef SPANTRACE_HPP
#define SPANTRACE_HPP

#include "spantrace.h"

#include <type_traits>
#include <utility>

#if defined(__cpp_impl_coroutine)
#include <coroutine>
#endif

// A call that -finstrument-functions made a span of must not enter or leave a task.
#define SPANTRACE_MEMBER_ __attribute__((always_inline, no_instrument_function))

namespace spantrace {

// Open, and entered on this thread, until the end of the block.
class TaskScope {
  public:
    SPANTRACE_MEMBER_ explicit TaskScope(const char *name, spantrace_task parent = SPANTRACE_HERE)
        : TaskScope(Adopted{}, spantrace_task_open(name, parent)) {}
    TaskScope(const TaskScope &) = delete;
    TaskScope &operator=(const TaskScope &) = delete;

    SPANTRACE_MEMBER_ ~TaskScope() {
        leave();
        spantrace_task_close(task_);
        if (registered_)
            *registered_ = nullptr;
    }

    // For a child's parent, or for another thread that helps.
    SPANTRACE_MEMBER_ spantrace_task task() const noexcept {
        return task_;
    }

  private:
    template <typename> friend class Job;
    template <typename> friend class Waiting;
    friend class TaskPromise;
    struct Adopted {};

    SPANTRACE_MEMBER_ TaskScope(Adopted, spantrace_task task, TaskScope **registered = nullptr)
        : task_(task), registered_(registered) {
        if (registered)
            *registered = this;
        enter();
    }

    // That of this thread's innermost scope. A coroutine may resume on another thread, so this
    // must not be inlined: the compiler would keep the variable's address.
    __attribute__((noinline, no_instrument_function)) static spantrace_task
    swap_innermost(spantrace_task task) noexcept {
        static thread_local spantrace_task innermost;
        spantrace_task before = innermost;
        innermost = task == SPANTRACE_HERE ? before : task;
        return before;
    }

    SPANTRACE_MEMBER_ void enter() noexcept {
        if (!task_)
            return;
        outer_ = swap_innermost(task_);
        spantrace_task_enter(task_);
    }

    SPANTRACE_MEMBER_ void leave() noexcept {
        if (!task_)
            return;
        spantrace_task_leave(task_);
        swap_innermost(outer_);
    }

    spantrace_task task_;
    spantrace_task outer_ = SPANTRACE_ROOT;
    TaskScope **registered_; // in a coroutine's promise
};

// What as_task returns.
template <typename Function> class Job {
  public:
    SPANTRACE_MEMBER_ Job(spantrace_task task, Function function)
        : task_(task), function_(std::move(function)) {}

    template <typename... Arguments>
    SPANTRACE_MEMBER_ auto operator()(Arguments &&...arguments) const
        -> decltype(std::declval<Function &>()(std::forward<Arguments>(arguments)...)) {
        TaskScope scope(TaskScope::Adopted{}, task_);
        return function_(std::forward<Arguments>(arguments)...);
    }

  private:
    spantrace_task task_;
    mutable Function function_;
};

// Opens a task now, and returns a function that runs `function` in it and closes it. Call that, or
// one of its copies, once. The task's latency then includes its time in a queue.
template <typename Function>
SPANTRACE_MEMBER_ inline Job<typename std::decay<Function>::type>
as_task(const char *name, Function &&function, spantrace_task parent = SPANTRACE_HERE) {
    return {spantrace_task_open(name, parent), std::forward<Function>(function)};
}

#if defined(__cpp_impl_coroutine)

// Leaves the task while its coroutine waits for `Awaiter`, which may be a reference.
template <typename Awaiter> class Waiting {
  public:
    template <typename Make>
    SPANTRACE_MEMBER_ Waiting(TaskScope *scope, Make make) : scope_(scope), awaiter_(make()) {}
    Waiting(const Waiting &) = delete;
    Waiting &operator=(const Waiting &) = delete;

    // The coroutine is destroyed while it waits, or await_suspend has thrown.
    SPANTRACE_MEMBER_ ~Waiting() {
        come_back();
    }

    SPANTRACE_MEMBER_ bool await_ready() {
        return awaiter_.await_ready();
    }

    // Another thread may resume the coroutine before this returns.
    template <typename Promise>
    SPANTRACE_MEMBER_ decltype(auto) await_suspend(std::coroutine_handle<Promise> coroutine) {
        is_away_ = scope_ != nullptr;
        if (is_away_)
            scope_->leave();
        return awaiter_.await_suspend(coroutine);
    }

    SPANTRACE_MEMBER_ decltype(auto) await_resume() {
        come_back();
        return awaiter_.await_resume();
    }

  private:
    SPANTRACE_MEMBER_ void come_back() noexcept {
        if (is_away_)
            scope_->enter();
        is_away_ = false;
    }

    TaskScope *scope_;
    Awaiter awaiter_;
    bool is_away_ = false;
};

// `auto task = co_await spantrace::BeginTask{"name"};` gives a TaskScope, in a coroutine whose
// promise derives from TaskPromise. Its parent is where the coroutine was called. One at a time.
struct BeginTask {
    const char *name;
};

class TaskPromise {
    template <typename Awaitable>
    SPANTRACE_MEMBER_ static decltype(auto) awaiter_of(Awaitable &&given) {
        if constexpr (requires { std::forward<Awaitable>(given).operator co_await(); })
            return std::forward<Awaitable>(given).operator co_await();
        else if constexpr (requires { operator co_await(std::forward<Awaitable>(given)); })
            return operator co_await(std::forward<Awaitable>(given));
        else
            return (given);
    }

    struct Opening {
        SPANTRACE_MEMBER_ bool await_ready() const noexcept {
            return true;
        }
        SPANTRACE_MEMBER_ void await_suspend(std::coroutine_handle<>) const noexcept {}
        [[nodiscard]] SPANTRACE_MEMBER_ TaskScope await_resume() const noexcept {
            // A lazy coroutine starts after its caller has left its own task.
            // NOLINTNEXTLINE(clang-analyzer-core.*): it does not see a promise being constructed
            bool is_inside = promise.caller_ == innermost();
            spantrace_task parent = is_inside ? SPANTRACE_HERE : promise.caller_;
            return {TaskScope::Adopted{}, spantrace_task_open(name, parent), &promise.scope_};
        }

        TaskPromise &promise;
        const char *name;
    };

    SPANTRACE_MEMBER_ static spantrace_task innermost() noexcept {
        return spantrace_library_ ? TaskScope::swap_innermost(SPANTRACE_HERE) : SPANTRACE_ROOT;
    }

    spantrace_task caller_ = innermost();
    TaskScope *scope_ = nullptr;

  public:
    // With a constructor, a derived promise cannot be made from the coroutine's arguments by
    // mistake.
    SPANTRACE_MEMBER_ TaskPromise() noexcept {} // NOLINT(modernize-use-equals-default)

    SPANTRACE_MEMBER_ Opening await_transform(BeginTask begin) noexcept {
        return {*this, begin.name};
    }

    // Every other co_await leaves the task. The awaitable must last until the coroutine resumes, as
    // the operand of co_await does.
    template <typename Awaitable> SPANTRACE_MEMBER_ auto await_transform(Awaitable &&given) {
        using Awaiter = decltype(awaiter_of(std::forward<Awaitable>(given)));
        return Waiting<Awaiter>(scope_, [&]() SPANTRACE_MEMBER_ -> Awaiter {
            return awaiter_of(std::forward<Awaitable>(given));
        });
    }

    // For what yield_value returns, which does not pass await_transform.
    template <typename Awaiter> SPANTRACE_MEMBER_ Waiting<Awaiter> leaving_task(Awaiter awaiter) {
        return {scope_, [&]() SPANTRACE_MEMBER_ { return std::move(awaiter); }};
    }
};

#endif

} // namespace spantrace

#endif
