// Follows a value back, through registers and call arguments that are written only once, to a module's
// variable.
#pragma once

#include <map>

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// The function must outlive this, unchanged.
class Origins {
 public:
  explicit Origins(const ptx::Function& function);

  // The moduleVariable operand, with its offset, whose address `operand` is certain to hold.
  std::optional<ptx::Operand> variableIn(const ptx::Operand& operand) const;

 private:
  std::map<std::pair<ptx::Operand::Kind, std::uint32_t>, const ptx::Instruction*>
      writers_;  // null if several
};

}  // namespace adsm::partition
