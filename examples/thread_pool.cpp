// Each request hands four thumbnails to a pool of two threads, and waits for them.
//
//   c++ -g -Ipreload examples/thread_pool.cpp -o thread_pool -pthread
#include <spantrace.hpp>

#include <condition_variable>
#include <cstdio>
#include <future>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

class Pool {
  public:
    Pool() : workers{std::thread(&Pool::work, this), std::thread(&Pool::work, this)} {}

    ~Pool() {
        for (size_t i = 0; i < 2; i++)
            push({});
        for (std::thread &worker : workers)
            worker.join();
    }

    template <typename Function> std::future<void> submit(Function function) {
        std::packaged_task<void()> job(std::move(function));
        std::future<void> result = job.get_future();
        push(std::move(job));
        return result;
    }

  private:
    void push(std::packaged_task<void()> job) {
        std::lock_guard<std::mutex> lock(mutex);
        jobs.push(std::move(job));
        has_job.notify_one();
    }

    std::packaged_task<void()> pop() {
        std::unique_lock<std::mutex> lock(mutex);
        has_job.wait(lock, [this] { return !jobs.empty(); });
        std::packaged_task<void()> job = std::move(jobs.front());
        jobs.pop();
        return job;
    }

    void work() {
        for (std::packaged_task<void()> job; (job = pop()).valid();)
            job();
    }

    std::mutex mutex;
    std::condition_variable has_job;
    std::queue<std::packaged_task<void()>> jobs;
    std::thread workers[2];
};

static void make_thumbnail() {
    std::vector<char> pixels(250000);
}

int main() {
    Pool pool;
    for (int request = 0; request < 10; request++) {
        SPANTRACE_SCOPE("request");
        std::future<void> thumbnails[4];
        for (std::future<void> &thumbnail : thumbnails)
            thumbnail = pool.submit(spantrace::as_task("thumbnail", make_thumbnail));
        for (std::future<void> &thumbnail : thumbnails)
            thumbnail.get();
    }
    std::puts("40 thumbnails");
}
