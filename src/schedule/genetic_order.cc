// A candidate is a key for each node, and its order always runs the ready node with the highest key.
#include <queue>

#include "schedule/memory_orders.h"
#include "schedule/random_stream.h"

namespace stretto {
namespace {

constexpr size_t kPopulation = 40, kElite = 8, kMutants = 6;
constexpr double kEliteBias = 0.7;
constexpr int64_t kMostEvaluations = 5000;
constexpr int64_t kEvaluationsPerNode = 100;
constexpr int64_t kMostSteps = 20'000'000;  // evaluations times nodes

using Keys = std::vector<float>;

struct Candidate {
  Keys keys;
  MemoryUse use;
  int64_t birth = 0;
};

class Evolution {
 public:
  Evolution(const Dependencies& graph, const MemoryModel& memory) : graph_(graph), memory_(memory) {}

  NodeOrder run(const std::vector<NodeOrder>& seeds) {
    for (const NodeOrder& seed : seeds) add(keys_of(seed));
    while (population_.size() < kPopulation) add(mutant(seeds.size()));
    const int64_t nodes = graph_.size();
    const int64_t budget = std::min({kMostEvaluations, kEvaluationsPerNode * nodes, kMostSteps / nodes});
    for (int64_t spent = kPopulation; spent < budget; spent += kPopulation - kElite) {
      rank();
      std::vector<Keys> offspring;
      while (offspring.size() < kMutants) offspring.push_back(mutant(kElite));
      while (offspring.size() < kPopulation - kElite) offspring.push_back(child());
      population_.resize(kElite);
      for (Keys& keys : offspring) add(std::move(keys));
    }
    rank();
    return decode(population_[0].keys);
  }

 private:
  static Keys keys_of(const NodeOrder& order) {
    Keys keys(order.size());
    for (size_t place = 0; place < order.size(); ++place)
      keys[order[place]] = 1 - static_cast<float>(place) / static_cast<float>(order.size());
    return keys;
  }

  NodeOrder decode(const Keys& keys) const {
    std::priority_queue<std::pair<float, int>> ready;
    std::vector<size_t> waiting;
    for (int node = 0; node < graph_.size(); ++node) {
      if (waiting.emplace_back(graph_.before[node].size()) == 0) ready.emplace(keys[node], node);
    }
    NodeOrder order;
    while (!ready.empty()) {
      order.push_back(ready.top().second);
      ready.pop();
      for (int next : graph_.after[order.back()]) {
        if (--waiting[next] == 0) ready.emplace(keys[next], next);
      }
    }
    return order;
  }

  void add(Keys keys) {
    const MemoryUse use = memory_.use(decode(keys));
    population_.push_back({std::move(keys), use, ++births_});
  }

  // Twins go last, or the elite would soon be one order.
  void rank() {
    const auto fitness = [](const Candidate& candidate) { return std::pair(candidate.use, candidate.birth); };
    std::ranges::sort(population_, {}, fitness);
    for (size_t i = population_.size(); i-- > 1;) {
      if (population_[i].use == population_[i - 1].use) population_[i].use.peak = INT64_MAX;
    }
    std::ranges::sort(population_, {}, fitness);
  }

  // Keys that are all random have no chance in a large graph, so anything from one of them to all are drawn afresh.
  Keys mutant(size_t parents) {
    Keys keys = population_[random_.below(parents)].keys;
    for (int count = random_.distance(2 * keys.size()); count > 0; --count)
      keys[random_.below(keys.size())] = static_cast<float>(random_.fraction());
    return keys;
  }

  Keys child() {
    Keys keys = population_[random_.below(kElite)].keys;
    const Keys& other = population_[kElite + random_.below(kPopulation - kElite)].keys;
    for (size_t node = 0; node < keys.size(); ++node) {
      if (random_.fraction() >= kEliteBias) keys[node] = other[node];
    }
    return keys;
  }

  const Dependencies& graph_;
  const MemoryModel& memory_;
  RandomStream random_;
  int64_t births_ = 0;
  std::vector<Candidate> population_;
};

}  // namespace

NodeOrder genetic_order(const Dependencies& graph, const MemoryModel& memory, const std::vector<NodeOrder>& seeds) {
  return graph.size() < 2 ? seeds[0] : Evolution(graph, memory).run(seeds);
}

}  // namespace stretto
