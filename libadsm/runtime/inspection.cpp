#include "libadsm/runtime/inspection.hpp"

#include <fmt/format.h>

#include <cstring>

#include "libadsm/partition/cover.hpp"
#include "libadsm/runtime/module.hpp"

namespace adsm::runtime {
namespace {

std::string textOf(ptx::Dim3 extent) {
  if (extent.z > 1) return fmt::format("({}, {}, {})", extent.x, extent.y, extent.z);
  return extent.y > 1 ? fmt::format("({}, {})", extent.x, extent.y) : std::to_string(extent.x);
}

}  // namespace

Inspection::Inspection(Context& context, Kernel& kernel, const Launch& request,
                       std::span<const std::byte> arguments)
    : context_(context), kernel_(kernel), request_(request), arguments_(arguments) {
  const Range arena = context.coherence.arena().range();
  footprint_ = kernel.analysis().footprint(
      {request.grid, request.block, arguments, kernel.module().addresses(), arena.begin, arena.end},
      {.end = request.grid});
}

RangeSet Inspection::bytesOf(const analysis::Access& access) const {
  const bool bounded = access.knowledge == analysis::Access::Knowledge::bounded;
  RangeSet may = bounded ? partition::coverOf(access.may).runs() : RangeSet({0, UINT64_MAX});
  if (access.bases.empty() || (bounded && !access.loose)) return may;
  RangeSet inside;
  for (const std::uint64_t base : access.bases) {
    for (const std::uint64_t address : {base, base - 1}) {
      if (const auto allocation = context_.heap.find(address)) inside = inside | (may & *allocation);
    }
  }
  return inside;
}

const ptx::Instruction& Inspection::instructionAt(ptx::Site site) const {
  return kernel_.module().ir(context_).functions[site.function].body[site.instruction];
}

std::string Inspection::title() const {
  return fmt::format("{}<<<{}, {}>>>", readableName(kernel_.name()), textOf(request_.grid),
                     textOf(request_.block));
}

std::string Inspection::nameOf(Range allocation) const {
  const std::vector<std::uint64_t>& addresses = kernel_.module().addresses();
  if (const auto found = std::ranges::find(addresses, allocation.begin); found != addresses.end()) {
    return "variable " +
           readableName(kernel_.module().ir(context_).variables[found - addresses.begin()].name);
  }
  // An end pointer may also be the start of the next allocation, so it comes second.
  const auto& slots = kernel_.parameters(context_).slots;
  for (const Range pointers : {allocation, Range{allocation.end, allocation.end + 1}}) {
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const auto [start, size] = slots[index];
      for (std::uint32_t offset = 0; offset + sizeof(void*) <= size; offset += sizeof(void*)) {
        std::uint64_t word = 0;
        std::memcpy(&word, &arguments_[start + offset], sizeof word);
        if (!pointers.contains(word)) continue;
        return size == sizeof word ? fmt::format("argument {}'s array", index + 1)
                                   : fmt::format("argument {}'s array at its byte {}", index + 1, offset);
      }
    }
  }
  return fmt::format("the array at {:#x}", allocation.begin);
}

std::string Inspection::positionOf(ptx::Site site) const {
  const ptx::Instruction& instruction = instructionAt(site);
  const std::vector<ptx::SourceFile>& files = kernel_.module().ir(context_).files;
  const auto file = std::ranges::find(files, instruction.source.file, &ptx::SourceFile::number);
  if (instruction.source.line != 0 && file != files.end())
    return fmt::format("{} at {}:{}", instruction.spelling(), file->path, instruction.source.line);
  return fmt::format("{} at line {} of the PTX{}", instruction.spelling(), instruction.line,
                     files.empty() ? " (build with -lineinfo for source lines, or OpenCL with -g)" : "");
}

}  // namespace adsm::runtime
