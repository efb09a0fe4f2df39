#include "libadsm/analysis/flow.hpp"

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <utility>

namespace adsm::analysis {
namespace {

using ptx::Opcode;
using PlaceSet = boost::dynamic_bitset<>;

bool endsBlock(Opcode opcode) {
  return opcode == Opcode::bra || opcode == Opcode::brx || opcode == Opcode::ret || opcode == Opcode::exit ||
         opcode == Opcode::trap;
}

// Positions in the body; its size stands for the return.
std::vector<std::uint32_t> jumpTargets(const ptx::Function& function, const ptx::Instruction& instruction) {
  if (instruction.opcode == Opcode::ret) return {static_cast<std::uint32_t>(function.body.size())};
  std::vector<std::uint32_t> positions;
  if (instruction.opcode == Opcode::call) return positions;
  for (const ptx::Operand& operand : instruction.operands) {
    if (operand.kind != ptx::Operand::Kind::label) continue;
    if (!endsBlock(instruction.opcode)) throw TooHard("an unknown instruction may branch");
    const ptx::Label& label = function.labels[operand.index];
    if (label.targets.empty()) positions.push_back(label.position);
    for (const ptx::Operand& target : label.targets) {
      if (target.kind != ptx::Operand::Kind::label) throw TooHard("a branch goes to a function");
      positions.push_back(function.labels[target.index].position);
    }
  }
  return positions;
}

std::vector<BlockId> successorsOf(const Block& block) {
  std::vector<BlockId> successors = block.targets;
  if (block.next != noBlock) successors.push_back(block.next);
  return successors;
}

std::vector<Block> splitIntoBlocks(const ptx::Function& function) {
  const auto size = static_cast<std::uint32_t>(function.body.size());
  std::vector<std::uint32_t> starts{0, size};
  for (std::uint32_t index = 0; index < size; ++index) {
    for (std::uint32_t target : jumpTargets(function, function.body[index])) starts.push_back(target);
    if (endsBlock(function.body[index].opcode)) starts.push_back(index + 1);
  }
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());

  std::vector<Block> blocks(starts.size());
  for (BlockId id = 0; id + 1 < blocks.size(); ++id) {
    Block& block = blocks[id];
    block.begin = starts[id];
    block.end = starts[id + 1];
    const ptx::Instruction& last = function.body[block.end - 1];
    for (std::uint32_t target : jumpTargets(function, last)) {
      block.targets.push_back(std::ranges::lower_bound(starts, target) - starts.begin());
    }
    if (!endsBlock(last.opcode) || last.guard) block.next = id + 1;
  }
  return blocks;
}

std::vector<Block> inReversePostorder(std::vector<Block> blocks) {
  // The return block is put last even if nothing reaches it.
  std::vector<BlockId> postorder{static_cast<BlockId>(blocks.size() - 1)};
  std::vector<bool> seen(blocks.size());
  seen.back() = true;
  std::vector<std::pair<BlockId, std::vector<BlockId>>> path;
  const auto enter = [&](BlockId id) {
    if (!seen[id]) path.emplace_back(id, successorsOf(blocks[id]));
    seen[id] = true;
  };
  for (enter(0); !path.empty();) {
    auto& [id, unvisited] = path.back();
    if (unvisited.empty()) {
      postorder.push_back(id);
      path.pop_back();
    } else {
      const BlockId successor = unvisited.back();
      unvisited.pop_back();
      enter(successor);
    }
  }

  std::vector<BlockId> renumbered(blocks.size(), noBlock);
  std::vector<Block> ordered;
  for (auto id = postorder.rbegin(); id != postorder.rend(); ++id) {
    renumbered[*id] = ordered.size();
    ordered.push_back(std::move(blocks[*id]));
  }
  for (Block& block : ordered) {
    for (BlockId& target : block.targets) target = renumbered[target];
    if (block.next != noBlock) block.next = renumbered[block.next];
  }
  return ordered;
}

// Inner loops first: a loop is whatever reaches one of its back edges without passing its head.
void findLoops(std::vector<Block>& blocks, Budget& budget) {
  std::vector<std::vector<BlockId>> predecessors(blocks.size());
  for (BlockId id = 0; id < blocks.size(); ++id) {
    for (BlockId successor : successorsOf(blocks[id])) predecessors[successor].push_back(id);
  }
  std::vector<BlockId> seenFor(blocks.size(), noBlock);
  for (BlockId head = blocks.size(); head-- > 0;) {
    std::vector<BlockId> pending;
    std::ranges::copy_if(predecessors[head], std::back_inserter(pending),
                         [&](BlockId id) { return id >= head; });
    if (!pending.empty()) blocks[head].loop = seenFor[head] = head;
    while (!pending.empty()) {
      const BlockId id = pending.back();
      pending.pop_back();
      if (id < head) throw TooHard("a loop has several entries");
      if (std::exchange(seenFor[id], head) == head) continue;
      budget.spend();
      Block& block = blocks[id];
      if (block.loop == noBlock) block.loop = head;
      if (block.loop == id && block.outerLoop == noBlock) block.outerLoop = head;
      pending.insert(pending.end(), predecessors[id].begin(), predecessors[id].end());
    }
  }
}

std::vector<Place> listOf(const PlaceSet& set, Budget& budget) {
  std::vector<Place> places;
  for (auto place = set.find_first(); place != PlaceSet::npos; place = set.find_next(place))
    places.push_back(place);
  budget.spend(places.size() / 16);
  return places;
}

void findLiveness(const ptx::Function& function, const Storage& storage, std::vector<Block>& blocks,
                  Budget& budget) {
  const std::size_t sweepCost = blocks.size() * (storage.size() / 1024 + 1);
  budget.spend(4 * sweepCost);
  std::vector<PlaceSet> live(blocks.size(), PlaceSet(storage.size())), written = live;
  std::vector<Place> reads, writes;
  for (const ptx::Operand& result : function.results) storage.addPlaces(result, reads);
  for (Place place : reads) live.back().set(place);
  for (BlockId id = 0; id < blocks.size(); ++id) {
    for (std::uint32_t index = blocks[id].begin; index < blocks[id].end; ++index) {
      const ptx::Instruction& instruction = function.body[index];
      reads.clear();
      writes.clear();
      storage.addReads(instruction, reads);
      storage.addWrites(instruction, writes);
      if (instruction.guard) reads.insert(reads.end(), writes.begin(), writes.end());
      for (Place place : reads) live[id][place] |= !written[id][place];
      for (Place place : writes) written[id].set(place);
    }
  }

  PlaceSet passing;
  for (bool grew = true; std::exchange(grew, false);) {
    budget.spend(sweepCost);
    for (BlockId id = blocks.size(); id-- > 0;) {
      for (BlockId successor : successorsOf(blocks[id])) {
        passing = live[successor];
        passing -= written[id];
        grew = grew || !passing.is_subset_of(live[id]);
        live[id] |= passing;
      }
    }
  }

  // Going backwards, a loop's head has gathered the writes of its whole loop by the time it is met.
  for (BlockId id = blocks.size(); id-- > 0;) {
    Block& block = blocks[id];
    block.live = listOf(live[id], budget);
    if (block.loop == id) block.changed = listOf(live[id] & written[id], budget);
    const BlockId around = block.loop == id ? block.outerLoop : block.loop;
    if (around != noBlock) written[around] |= written[id];
  }
}

}  // namespace

Flow::Flow(const ptx::Function& function, Budget& budget)
    : storage(function), blocks(inReversePostorder(splitIntoBlocks(function))) {
  findLoops(blocks, budget);
  findLiveness(function, storage, blocks, budget);
}

bool Flow::isInside(BlockId block, BlockId loop) const {
  if (block == noBlock) return false;
  BlockId head = blocks[block].loop;
  while (head != noBlock && head != loop) head = blocks[head].outerLoop;
  return head == loop;
}

}  // namespace adsm::analysis
