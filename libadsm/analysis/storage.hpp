// The places in which a function keeps values: its registers, then the pieces of param space through which it
// passes arguments and results.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

using Place = std::uint32_t;

// The operands of a call instruction.
struct Call {
  explicit Call(const ptx::Instruction& instruction);

  std::span<const ptx::Operand> results, arguments;
  std::optional<std::uint32_t> callee;  // none for an indirect call
};

class Storage {
 public:
  // Bytes of a param variable that some instruction loads or stores as one value.
  struct Piece {
    std::int64_t offset = 0;
    unsigned size = 0;
    Place place = 0;
  };

  explicit Storage(const ptx::Function& function);

  Place size() const { return static_cast<Place>(widths_.size()); }
  unsigned widthOf(Place place) const { return widths_[place]; }  // 1 for a predicate, and 64 at most

  // A register is one piece. A variable whose address is taken has none, since anything may change it.
  std::vector<Piece> piecesOf(const ptx::Operand& operand) const;
  // Where the element `element` of a load from, or store to, param space lies.
  std::optional<Place> placeOf(const ptx::Instruction& instruction, unsigned element) const;

  // Append what an instruction may read, and what it overwrites if its guard holds.
  void addReads(const ptx::Instruction& instruction, std::vector<Place>& places) const;
  void addWrites(const ptx::Instruction& instruction, std::vector<Place>& places) const;
  void addPlaces(const ptx::Operand& operand, std::vector<Place>& places) const;

 private:
  std::vector<std::uint8_t> widths_;
  std::vector<std::vector<Piece>> pieces_;  // by variable
};

}  // namespace adsm::analysis
