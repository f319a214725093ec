// leak_trials SCENARIO: programs written after the verdicts' rules were drawn up, to try them.
#include "leak_shapes.h"

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

template <typename T> static T *forever() {
    return static_cast<T *>(hold(new T));
}

// Every lookup has a new key, so the table's nodes and its array of buckets grow.
static void memo_table() {
    std::unordered_map<int, std::string> memo;
    for (int i = 0; i < REQUESTS; i++) {
        work(2);
        memo.emplace(i, std::string(40, 'm')); // PLANTED memo_table growing
    }
}

// A few keys are hot, most are cold, and it holds 1,500. It is never freed.
static void skewed_lru() {
    auto &order = *forever<std::list<std::pair<uint32_t, std::string>>>();
    auto &index = *forever<std::unordered_map<uint32_t, decltype(order.begin())>>();
    for (int i = 0; i < REQUESTS * 2; i++) {
        uint32_t key = next_random() % (2U << next_random() % 16);
        auto found = index.find(key);
        work(1);
        if (found != index.end()) {
            order.splice(order.begin(), order, found->second);
            continue;
        }
        order.emplace_front(key, std::string(20 + next_random() % 500, 'v'));
        index[key] = order.begin();
        if (order.size() > 1500) {
            index.erase(order.back().first);
            order.pop_back();
        }
    }
}

static void appended_log() {
    std::string log;
    for (int i = 0; i < REQUESTS; i++) {
        SPANTRACE_SCOPE("tick");
        std::string line = "a line of the log, with number " + std::to_string(i);
        log += line; // PLANTED appended_log growing
    }
}

NOINLINE static void parse(int number) {
    char *scratch = new char[512]; // PLANTED thrown_past_delete leaked
    keep(scratch);
    if (number % 97 == 0)
        throw number;
    delete[] scratch;
}

static void thrown_past_delete() {
    for (int i = 0; i < REQUESTS; i++) {
        SPANTRACE_SCOPE("message");
        try {
            SPANTRACE_SCOPE("parse");
            parse(i);
        } catch (int) {
            spantrace_count("errors", 1);
        }
    }
}

struct peer {
    std::shared_ptr<peer> other;
};

// Start-up makes three quarters of the allocations.
static void cycle_after_long_start() {
    auto &words = *forever<std::map<int, int>>();
    for (int i = 0; i < REQUESTS * 3; i++)
        words[i] = i;
    for (int i = 0; i < REQUESTS / 4; i++) {
        work(3);
        auto lonely = std::make_shared<peer>(); // PLANTED cycle_after_long_start leaked
        if (i % 3 == 0)
            lonely->other = lonely;
    }
}

// Connections come and go at random, and about 2,000 are open when it is killed.
static void killed_with_open_connections() {
    std::vector<std::unique_ptr<node>> open(4000);
    for (int i = 0; i < REQUESTS * 5; i++) {
        auto &slot = open[next_random() % open.size()];
        slot = slot ? nullptr : std::make_unique<node>();
    }
    raise(SIGKILL);
}

// Three stages, each of which builds its output from its input and then frees the input.
static void pipeline() {
    std::vector<std::string> lines;
    // NOLINTBEGIN(performance-inefficient-vector-operation)
    for (int i = 0; i < REQUESTS; i++)
        lines.push_back("record number " + std::to_string(next_random()));
    // NOLINTEND(performance-inefficient-vector-operation)
    std::map<std::string, int> counts;
    for (const auto &line : lines)
        counts[line]++;
    std::vector<std::string>().swap(lines);
    for (const auto &entry : counts)
        keep(std::string(entry.first + " occurs " + std::to_string(entry.second)).data());
}

// The window holds the last third of the run.
static void sliding_window() {
    auto &window = *forever<std::deque<std::string>>();
    for (int i = 0; i < REQUESTS; i++) {
        SPANTRACE_SCOPE("sample");
        window.emplace_back(100, 'w');
        if (window.size() > REQUESTS / 3)
            window.pop_front();
    }
}

// Twelve bursts of load with idle time between them. Each reload loses the settings before it.
static void reload_between_bursts() {
    for (int burst = 0; burst < 12; burst++) {
        keep(new char[3000]); // PLANTED reload_between_bursts leaked
        work(500 + (int)(next_random() % 3000));
        usleep(next_random() % 20000);
    }
}

// A free list that grows to the most that was ever needed at once.
static void object_pool() {
    auto &spare = *forever<std::vector<node *>>();
    for (int i = 0; i < REQUESTS / 10; i++) {
        uint32_t needed = next_random() % 20 * (next_random() % 20) * (1 + next_random() % 3);
        while (spare.size() < needed)
            spare.push_back(new node);
        work(5);
    }
}

int main(int argc, char **argv) {
    SCENARIO(memo_table);
    SCENARIO(skewed_lru);
    SCENARIO(appended_log);
    SCENARIO(thrown_past_delete);
    SCENARIO(cycle_after_long_start);
    SCENARIO(killed_with_open_connections);
    SCENARIO(pipeline);
    SCENARIO(sliding_window);
    SCENARIO(reload_between_bursts);
    SCENARIO(object_pool);
    return 2;
}
