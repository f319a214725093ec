// c++ -g -Ipreload examples/spans.cpp -o spans && LD_PRELOAD=build/libspantrace.so ./spans
#include <spantrace.h>

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

static std::vector<std::string> load(int count) {
    SPANTRACE_SCOPE("load");
    spantrace_count("rows", count);
    return std::vector<std::string>(count, std::string(100, 'x'));
}

int main() {
    for (int job = 0; job < 3; job++) {
        SPANTRACE_SCOPE("job");
        spantrace_label(("job " + std::to_string(job)).c_str());
        // The worker's time and memory belong to this job.
        std::thread([owner = spantrace_current()] {
            spantrace_enter(owner);
            std::printf("%zu rows\n", load(1000).size());
            spantrace_exit();
        }).join();
    }
}
