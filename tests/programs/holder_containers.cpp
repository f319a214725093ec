// Each variable grows in one kind of container, which its destructor frees.
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace app {
std::map<int, std::string> sessions;
std::set<int> seen;
std::list<std::vector<int>> batches;
std::unordered_map<int, int> counts;
std::deque<std::shared_ptr<long>> jobs;
} // namespace app

__attribute__((noinline)) static void serve(int request) {
    app::sessions[request] = std::string(200, 's');
    app::seen.insert(request);
    app::batches.emplace_back(50);
    app::counts[request] = 1;
    app::jobs.push_back(std::make_shared<long>(request));
}

int main() {
    for (int request = 0; request < 5000; request++)
        serve(request);
}
