#include "libadsm/vgpu/engine/dense_loop.hpp"

#include <map>

namespace adsm::vgpu {
namespace {

// The statements that addresses come from, and the loop's inputs that those come from.
struct Slice {
  std::vector<bool> holds;
  RegisterSet inputs;
};

Slice sliceAddresses(const Loop& loop) {
  Slice slice{std::vector<bool>(loop.statements.size())};
  for (std::size_t i = loop.statements.size(); i-- != 0;) {
    const Statement& statement = *loop.statements[i];
    for (const std::uint32_t index : statement.writes) {
      if (slice.inputs.erase(index) != 0) slice.holds[i] = true;
    }
    if (slice.holds[i]) slice.inputs.insert(statement.reads.begin(), statement.reads.end());
    if (statement.access && statement.access->base) slice.inputs.insert(*statement.access->base);
  }
  return slice;
}

class Writer {
 public:
  Writer(const Scope& scope, RegisterFile& registers, std::vector<Stride> strides, bool repeats)
      : scope_(scope), registers_(registers), strides_(std::move(strides)), repeats_(repeats) {}

  std::string write(const Loop& loop) && {
    const Slice slice = sliceAddresses(loop);
    std::map<std::string, std::string> offStride;  // by type
    for (const std::uint32_t index : slice.inputs) {
      if (registers_.isUniform(index)) continue;
      if (!strides_[index]) return "";
      const std::string type = registers_.typeOf(index);
      offStride[type] += fill(" | OFF_STRIDE($0, $1, $2)",
                              {type, registers_.homeOf(index), std::to_string(*strides_[index])});
      progress(index);
    }
    for (const auto& [type, terms] : offStride) {
      prologue_ += fill("{ $0 off = 0; FOR_HALF off = off$1; dense &= !off; }\n", {type, terms});
    }
    for (std::size_t i = 0; i < loop.statements.size(); ++i) {
      if (!(slice.holds[i] ? hoist(*loop.statements[i]) : keep(*loop.statements[i]))) return "";
    }
    if (prologue_.empty()) return writeForWholeWarp(loop);
    if (loop.condition != nullptr) body_ += fill("half |= -$0 & laneBits[i];\n", {loop.condition->text});
    return fill(
        "for (u64 first = 0; first < 32; first += 16) {\n"
        "if ((u16)(left >> first) != 0xffff) continue;\n"
        "u32 dense = 1, half = 0; u64 lane = first; $0$1"
        "if (!dense) continue;\n"
        "FOR_HALF { u64 lane = first + i; $0$2$3}\n"
        "taken |= half << first; left &= ~(0xffffu << first);\n}\n",
        {registers_.load(loop), prologue_, body_, registers_.store(loop)});
  }

 private:
  // With no address to check, there is no need to take the halves apart.
  std::string writeForWholeWarp(const Loop& loop) {
    if (loop.condition != nullptr) body_ += fill("taken |= -$0 & laneBits[lane];\n", {loop.condition->text});
    return fill("if (left == ~0u) { left = 0; FOR_WHOLE { $0$1$2} }\n",
                {registers_.load(loop), body_, registers_.store(loop)});
  }

  // From here on, the body finds the register from its value in the first lane.
  void progress(std::uint32_t index) {
    const std::string& first = firstValues_[index] = "first" + std::to_string(names_++);
    const std::string type = registers_.typeOf(index);
    prologue_ += fill("const $0 $1 = $2;\n", {type, first, registerName(index)});
    body_ +=
        fill("$0 = $1 + ($2)i * $3;\n", {registerName(index), first, type, std::to_string(*strides_[index])});
  }

  bool hoist(const Statement& statement) {
    const auto progression = progressionOf(scope_, statement, strides_);
    if (!progression) return false;
    for (const std::string& condition : progression->conditions)
      prologue_ += fill("dense &= $0;\n", {condition});
    prologue_ += statement.text + "\n";
    for (const std::uint32_t index : statement.writes) {
      strides_[index] = progression->stride;
      progress(index);
    }
    return true;
  }

  void prefetch(const std::string& address) {
    if (!prefetched_.insert(address).second) return;
    prologue_ +=
        fill("PREFETCH_AHEAD($0 + displacement, $1[first / 16]);\n", {address, registers_.newRow("u64", 16)});
  }

  bool keep(const Statement& statement) {
    if (!vectorises(scope_, statement, strides_)) return false;
    std::string text = statement.text;
    if (statement.access && statement.access->base && firstValues_.contains(*statement.access->base)) {
      const std::uint32_t base = *statement.access->base;
      if (repeats_ && statement.usesGlobalMemory && strides_[base] != 0) prefetch(firstValues_[base]);
      const std::string wrapped = fill("WRAP_SHARED($0)", {registerName(base)});
      if (const std::size_t at = text.find(wrapped); at != std::string::npos) {
        text.replace(
            at, wrapped.size(),
            fill("(WRAP_SHARED($0) + (s64)i * $1)", {firstValues_[base], std::to_string(*strides_[base])}));
      }
    }
    body_ += text + "\n";
    for (const std::uint32_t index : statement.writes) strides_[index] = std::nullopt;
    return true;
  }

  const Scope& scope_;
  RegisterFile& registers_;
  std::vector<Stride> strides_;
  bool repeats_;
  std::set<std::string> prefetched_;
  std::map<std::uint32_t, std::string> firstValues_;
  unsigned names_ = 0;
  std::string prologue_, body_;
};

}  // namespace

bool vectorises(const Scope& scope, const Statement& statement, const std::vector<Stride>& strides) {
  if (statement.scalar) return false;
  if (!statement.access) return true;
  const auto& [space, writes, base] = *statement.access;
  const Stride stride = base ? strides[*base] : 0;
  return stride && !(writes && stride == 0) &&
         (!base || space == ptx::Space::shared || scope.registerBytes(*base) == 8);
}

std::string writeDenseLoop(const Scope& scope, RegisterFile& registers, const Loop& loop,
                           std::vector<Stride> strides, bool repeats) {
  return Writer(scope, registers, std::move(strides), repeats).write(loop);
}

}  // namespace adsm::vgpu
