#include "libadsm/vgpu/device/adversary.hpp"

#include <gtest/gtest.h>

#include <set>
#include <utility>

namespace adsm::vgpu::device {
namespace {

// Submits a random graph of operations, waits for some of them on the way, and returns the order that they
// ran in.
std::vector<std::uint64_t> orderOf(unsigned graphSeed, std::uint64_t seed) {
  constexpr std::size_t count = 60;
  std::mt19937 random(graphSeed);
  Adversary adversary(seed);
  std::vector<OperationRef> operations;
  std::vector<std::uint64_t> order;
  const auto await = [&](const std::vector<OperationRef>& wanted) {
    adversary.demand(wanted);
    while (const OperationRef next = adversary.takeNext()) {
      for (const OperationRef& before : next->prerequisites) EXPECT_TRUE(before->done);
      for (const OperationRef& after : std::exchange(next->dependents, {})) --after->unmet;
      EXPECT_FALSE(next->done.exchange(true));
      order.push_back(next->sequence);
    }
    for (const OperationRef& operation : wanted) EXPECT_TRUE(operation->done);
  };
  while (operations.size() < count) {
    const auto operation = std::make_shared<Operation>();
    operation->sequence = operations.size();
    for (const OperationRef& before : operations) {
      if (random() % 16 != 0 || before->done) continue;
      operation->prerequisites.push_back(before);
      before->dependents.push_back(operation);
      ++operation->unmet;
    }
    operations.push_back(operation);
    adversary.hold(operation);
    if (random() % 8 == 0) await({operations[random() % operations.size()]});
  }
  await(operations);
  EXPECT_EQ(order.size(), count);
  return order;
}

TEST(Adversary, GivesEachSeedALegalOrderOfItsOwn) {
  for (unsigned graph = 0; graph < 40; ++graph) {
    std::set<std::vector<std::uint64_t>> orders;
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      const std::vector<std::uint64_t> order = orderOf(graph, seed);
      EXPECT_EQ(orderOf(graph, seed), order);
      orders.insert(order);
    }
    EXPECT_GT(orders.size(), 1U) << "graph " << graph;
  }
}

}  // namespace
}  // namespace adsm::vgpu::device
