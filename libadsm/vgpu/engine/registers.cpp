#include "libadsm/vgpu/engine/registers.hpp"

#include <utility>

namespace adsm::vgpu {

void Loop::noteReads(const Statement& statement) {
  for (const std::uint32_t index : statement.reads) {
    if (!outputs.contains(index)) inputs.insert(index);
  }
}

void Loop::add(const Statement& statement) {
  statements.push_back(&statement);
  noteReads(statement);
  outputs.insert(statement.writes.begin(), statement.writes.end());
}

void RegisterFile::makeUniform(std::uint32_t index) {
  homes_[index] = {fill("warp->block->uniforms[$0]", {std::to_string(uniforms_++)}), true};
}

void RegisterFile::giveRows(const Loop& loop) {
  for (const std::uint32_t index : loop.inputs) {
    if (homeOf(index).empty())
      homes_[index].place = newRow(typeOf(index), adsmLanes * scope_.registerBytes(index));
  }
}

std::string RegisterFile::newRow(const std::string& type, unsigned bytes) {
  return fill("ROW($0, $1)",
              {type, std::to_string(std::exchange(rowBytes_, rowBytes_ + alignUp(bytes, 64)))});
}

std::string RegisterFile::load(const Loop& loop) const {
  std::string text;
  for (const std::uint32_t index : loop.inputs) {
    if (!isUniform(index))
      text += fill("$0 $1 = $2[lane]; ", {typeOf(index), registerName(index), homeOf(index)});
  }
  for (const std::uint32_t index : loop.outputs) {
    if (!loop.inputs.contains(index)) text += fill("$0 $1; ", {typeOf(index), registerName(index)});
  }
  return text + "\n";
}

std::string RegisterFile::store(const Loop& loop) const {
  std::string text;
  for (const std::uint32_t index : loop.outputs) {
    if (homeOf(index).empty()) continue;
    text += fill("$0$1 = $2; ", {homeOf(index), isUniform(index) ? "" : "[lane]", registerName(index)});
  }
  return text + "\n";
}

}  // namespace adsm::vgpu
