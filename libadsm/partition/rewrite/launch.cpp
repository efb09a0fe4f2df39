#include "libadsm/partition/rewrite/launch.hpp"

#include <algorithm>

#include "libadsm/partition/rewrite/access.hpp"
#include "libadsm/partition/rewrite/environment.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {

using ptx::Instruction;
using ptx::Operand;
using ptx::Type;
using Kind = Operand::Kind;

// floor(n / d) is the high half of n * ceil(2^64 / d), for n and d below 2^32.
RouteTable::RouteTable(std::uint64_t first, std::uint64_t size, std::uint64_t blockBytes,
                       std::span<const std::uint64_t> starts)
    : begin(first),
      bytes(size),
      perBlock(UINT64_MAX / (blockBytes >> unitBits) + 1),
      owners(starts.size()),
      perOwners(UINT64_MAX / owners + 1) {
  std::ranges::copy(starts, ownersBegin.begin());
}

LaunchParameter::LaunchParameter(Editor& editor, const std::vector<RangeCheck>& checks,
                                 const std::vector<Detour>& detours)
    : editor_(editor) {
  std::uint64_t slots = 0;
  for (const RangeCheck& check : checks) {
    checks_.emplace(check.site.instruction, &check);
    for (const std::uint64_t slot : check.slots) slots = std::max(slots, slot + 1);
  }
  const std::size_t firstTable = sizeof(SubGrid) + slots * sizeof(Bounds);
  std::size_t size = firstTable;
  for (const Detour& detour : detours) {
    const std::size_t table = tables_[detour.site.instruction] =
        firstTable + detour.slot * sizeof(RouteTable);
    size = std::max(size, table + sizeof(RouteTable));
  }
  ptx::Function& kernel = editor.function();
  parameter_ = {.kind = Kind::localVariable, .index = static_cast<std::uint32_t>(kernel.variables.size())};
  kernel.parameters.push_back(parameter_);
  kernel.variables.push_back({.name = std::string(reservedMark) + "launch",
                              .space = ptx::Space::param,
                              .array = true,
                              .size = size,
                              .alignment = alignof(Bounds)});
}

Operand LaunchParameter::load(Type type, std::size_t offset) {
  return editor_.compute(type, "ld.param." + std::string(ptx::nameOf(type)), {addressOf(parameter_, offset)});
}

void LaunchParameter::prepare(Instruction& instruction, std::uint32_t position) {
  for (Operand& operand : instruction.operands) {
    ptx::walkOperand(operand, [&](Operand& part) {
      if (part.kind == Kind::special) replaceGridRegister(instruction, part);
    });
  }
  const auto [first, last] = checks_.equal_range(position);
  for (auto check = first; check != last; ++check) emitCheck(instruction, *check->second);
  if (const auto table = tables_.find(position); table != tables_.end())
    emitDetour(instruction, table->second);
}

void LaunchParameter::replaceGridRegister(const Instruction& instruction, Operand& operand) {
  const std::size_t dot = operand.name.find('.');
  const std::string name = operand.name.substr(0, dot);
  if (name != "%ctaid" && name != "%nctaid") return;
  if (dot == std::string::npos) {
    operand = {.kind = Kind::vector,
               .elements = {gridValue(name, 0), gridValue(name, 1), gridValue(name, 2), integer(0)}};
    return;
  }
  const std::size_t axis = std::string_view("xyzwrgba").find(operand.name.back()) % 4;
  if (axis == 3) return;
  operand = gridValue(name, axis);
  if (instruction.opcode == ptx::Opcode::mov && ptx::sizeOf(instruction.type()) == 2) {
    operand = editor_.compute(Type::b16, "cvt.u16.u32", {operand});
  }
}

Operand LaunchParameter::gridValue(std::string_view name, std::size_t axis) {
  const std::size_t element = axis * sizeof(std::uint32_t);
  if (name == "%nctaid") return load(Type::u32, offsetof(SubGrid, grid) + element);
  const Operand special{.kind = Kind::special, .name = std::string("%ctaid.") + "xyz"[axis]};
  const Operand local = editor_.compute(Type::u32, "mov.u32", {special});
  return editor_.compute(Type::u32, "add.u32",
                         {local, load(Type::u32, offsetof(SubGrid, firstBlock) + element)});
}

void LaunchParameter::emitCheck(const Instruction& instruction, const RangeCheck& check) {
  if (!isCheckable(instruction))
    refuse(editor_.function(), instruction, "touches a range that cannot be checked");
  const Operand& address = instruction.operands[globalAddressPositions(instruction).front()];
  // What the module keeps for itself is not in the arena.
  if (address.elements[0].kind != Kind::reg && address.elements[0].kind != Kind::integer) return;
  if (missLabel_.kind != Kind::label) {
    missLabel_ = editor_.newLabel();
    checkedAddress_ = editor_.newRegister(Type::b64);
  }

  const Operand size = emitAccessSize(editor_, instruction);
  editor_.emit("add.s64", {checkedAddress_, address.elements[0], integer(address.value)});
  const Operand end = editor_.compute(Type::b64, "add.s64", {checkedAddress_, size});
  Operand misses = testInArena(editor_, checkedAddress_);
  const auto require = [&](const Operand& condition) {
    misses = editor_.compute(Type::pred, "and.pred", {misses, condition});
  };
  if (instruction.guard) {
    const Operand guard{.kind = Kind::reg, .index = instruction.guard->index};
    require(instruction.guard->negated ? editor_.compute(Type::pred, "not.pred", {guard}) : guard);
  }
  if (size.kind == Kind::reg) require(editor_.compute(Type::pred, "setp.ne.u64", {size, integer(0)}));
  for (const std::uint32_t slot : check.slots) {
    const std::size_t bounds = sizeof(SubGrid) + slot * sizeof(Bounds);
    const Operand below = editor_.compute(
        Type::pred, "setp.lt.u64", {checkedAddress_, load(Type::u64, bounds + offsetof(Bounds, begin))});
    require(editor_.compute(Type::pred, "setp.gt.or.u64",
                            {end, load(Type::u64, bounds + offsetof(Bounds, end)), below}));
  }
  editor_.emit("bra", {missLabel_}, misses);
}

// An owner's window lies outside the arena, so the address is not translated again.
void LaunchParameter::emitDetour(Instruction& instruction, std::size_t table) {
  if (!isCheckable(instruction)) refuse(editor_.function(), instruction, "cannot be sent to another device");
  Operand& address = instruction.operands[globalAddressPositions(instruction).front()];
  if (address.elements[0].kind != Kind::reg && address.elements[0].kind != Kind::integer) return;
  const auto field = [&](std::size_t offset) { return load(Type::u64, table + offset); };
  const auto compute = [&](std::string_view spelling, std::vector<Operand> sources) {
    return editor_.compute(Type::b64, spelling, std::move(sources));
  };
  const Operand host = compute("add.s64", {address.elements[0], integer(address.value)});
  const Operand offset = compute("sub.s64", {host, field(offsetof(RouteTable, begin))});
  const Operand inside =
      editor_.compute(Type::pred, "setp.lt.u64", {offset, field(offsetof(RouteTable, bytes))});
  const Operand units =
      compute("shr.u64", {compute("selp.b64", {offset, integer(0), inside}), integer(RouteTable::unitBits)});
  const Operand block = compute("mul.hi.u64", {units, field(offsetof(RouteTable, perBlock))});
  const Operand turn = compute("mul.hi.u64", {block, field(offsetof(RouteTable, perOwners))});
  const Operand owner =
      compute("sub.s64", {block, compute("mul.lo.s64", {turn, field(offsetof(RouteTable, owners))})});
  const Operand entry =
      compute("mad.lo.s64", {owner, integer(sizeof(std::uint64_t)), compute("mov.u64", {parameter_})});
  const Operand start =
      compute("ld.param.u64",
              {addressOf(entry, static_cast<std::int64_t>(table + offsetof(RouteTable, ownersBegin)))});
  address = addressOf(compute("selp.b64", {compute("add.s64", {start, offset}), host, inside}));
}

void LaunchParameter::finish() {
  if (missLabel_.kind != Kind::label) return;
  editor_.emit("ret", {});  // for a body that ended by running off its end
  editor_.place(missLabel_);
  const Operand report = editor_.compute(Type::b64, "cvta.to.global.u64",
                                         {loadEnvironment(editor_, offsetof(Environment, missReport))});
  const auto publish = [&](std::size_t offset, const Operand& value) {
    editor_.emit("st.volatile.global.u64", {addressOf(report, offset), value});
    editor_.emit("membar.sys", {});
  };
  // The tag comes last: whoever sees it may trust the address.
  publish(offsetof(MissReport, address), checkedAddress_);
  publish(offsetof(MissReport, tag), loadEnvironment(editor_, offsetof(Environment, tag)));
  editor_.emit("trap", {});
}

}  // namespace adsm::partition
