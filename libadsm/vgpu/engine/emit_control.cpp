// Branches, calls, barriers and warp collectives: the instructions that the scheduler has a part in.
#include <algorithm>

#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

void post(Emitter& emitter, std::string_view field, const std::string& value) {
  emitter.raise(Effect::memory);
  emitter.code(fill("warp->$0[lane] = $1; ", {field, value}));
}

void postWide(Emitter& emitter, const std::string& value) {
  post(emitter, "value", value);
  post(emitter, "selector", fill("(u64)$0 >> 32", {value}));
}

void collect(Emitter& emitter) {
  emitter.raise(Effect::memory);
  emitter.statement().varies = true;
  emitter.write(emitter.firstResult(), Type::b32, "warp->result[lane]");
  emitter.write(emitter.secondResult(), Type::pred, "warp->selector[lane] >> 5");
}

std::uint32_t labelOf(Emitter& emitter, const Operand& operand) {
  if (operand.kind != Operand::Kind::label) emitter.refuse("its target is not a label");
  return operand.index;
}

void emitIndexedBranch(Emitter& emitter) {
  emitter.take("idx");
  postWide(emitter, emitter.read(0, Type::u32));
  Step& step = emitter.end(Exit::indexedBranch);
  for (const Operand& target :
       emitter.scope().function.labels[labelOf(emitter, emitter.operand(1))].targets) {
    step.targets.push_back(labelOf(emitter, target));
  }
}

// Copies between a slot, at an offset from this function's frame, and a register or parameter.
void transfer(Emitter& emitter, const Operand& operand, std::uint32_t offset, bool toSlot) {
  emitter.raise(Effect::memory);
  const std::string slot = fill("($0 + frame + $1)", {emitter.stack(), std::to_string(offset)});
  if (operand.kind == Operand::Kind::localVariable) {
    const Scope& scope = emitter.scope();
    const std::string memory = scope.frame.isKernelArgument[operand.index]
                                   ? "(char*)" + emitter.blockField("const char*", "arguments")
                                   : emitter.stack();
    emitter.code(fill(toSlot ? "__builtin_memcpy($0, $1 + $2, $3); " : "__builtin_memcpy($1 + $2, $0, $3); ",
                      {slot, memory, emitter.read(operand, Type::u32),
                       std::to_string(scope.function.variables[operand.index].size)}));
  } else if (toSlot) {
    emitter.code(fill("*(m64*)$0 = $1; ", {slot, emitter.read(operand, Type::b64)}));
  } else {
    emitter.write(operand, Type::b64, "*(m64*)" + slot);
  }
}

void emitCall(Emitter& emitter) {
  const Scope& scope = emitter.scope();
  std::size_t at = 0;
  const auto takeList = [&]() -> std::span<const Operand> {
    if (at == emitter.operandCount() || emitter.operand(at).kind != Operand::Kind::list) return {};
    return emitter.operand(at++).elements;
  };
  const auto results = takeList();
  const Operand& callee = emitter.operand(at++);
  const auto arguments = takeList();

  std::uint32_t offset = scope.frame.frameBytes;
  for (const Operand& result : results) offset += slotSize(scope.function, result);
  for (const Operand& argument : arguments) {
    transfer(emitter, argument, offset, true);
    offset += slotSize(scope.function, argument);
    if (offset > maxLocalBytes) emitter.refuse("its arguments are too large");
  }
  emitter.reserveOutgoing(offset - scope.frame.frameBytes);

  if (callee.kind == Operand::Kind::function) {
    const ptx::Function& function = scope.module.functions[callee.index];
    if (!function.defined && builtinNamed(function.name) == Builtin::none) {
      emitter.refuse("the function " + function.name + " is not defined");
    }
    emitter.end(Exit::call).target = callee.index;
  } else {
    postWide(emitter, emitter.read(callee, Type::u64));
    emitter.end(Exit::indirectCall);
  }

  offset = scope.frame.frameBytes;
  for (const Operand& result : results) {
    transfer(emitter, result, offset, false);
    offset += slotSize(scope.function, result);
  }
}

bool usesAlloca(const ptx::Function& function) {
  return std::ranges::find(function.body, Opcode::alloca_, &ptx::Instruction::opcode) != function.body.end();
}

void emitReturn(Emitter& emitter) {
  const Scope& scope = emitter.scope();
  if (scope.function.isKernel) {
    emitter.end(Exit::exit);
    return;
  }
  for (std::size_t i = 0; i < scope.function.results.size(); ++i) {
    const Operand& result = scope.function.results[i];
    if (result.kind == Operand::Kind::reg) transfer(emitter, result, scope.frame.slots[i], true);
  }
  if (usesAlloca(scope.function))
    post(emitter, "allocated", emitter.readRegister(scope.entryStackRegister()));
  emitter.end(Exit::return_);
}

// Waits for the lanes that the last operand names. The forms without .sync mean those that are here.
void meet(Emitter& emitter, Collective collective) {
  post(emitter, "members",
       emitter.take("sync") ? emitter.read(emitter.operandCount() - 1, Type::b32) : "mask");
  emitter.end(Exit::warpCollective).collective = collective;
}

void emitBarrier(Emitter& emitter) {
  if (emitter.take("warp")) {
    meet(emitter, Collective::sync);
    return;
  }
  emitter.ignore({"cta", "aligned"});
  static constexpr Collective collectives[] = {Collective::sync, Collective::arrive, Collective::count,
                                               Collective::all, Collective::any};
  const bool reduces = emitter.take("red");
  const Collective collective = collectives[emitter.requireOneOf({"sync", "arrive", "popc", "and", "or"})];
  const std::size_t at = reduces ? 1 : 0;
  const Operand everyThread{.kind = Operand::Kind::integer};
  const Operand& number = emitter.resolve(emitter.operand(at));
  const Operand& threads =
      emitter.operandCount() > 2 * at + 1 ? emitter.resolve(emitter.operand(at + 1)) : everyThread;
  const bool varies = number.kind != Operand::Kind::integer || threads.kind != Operand::Kind::integer;
  if (varies) {
    post(emitter, "selector", emitter.read(number, Type::u32));
    post(emitter, "members", emitter.read(threads, Type::u32));
  }
  if (reduces) post(emitter, "value", emitter.read(emitter.operandCount() - 1, Type::pred));
  Step& step = emitter.end(Exit::barrier);
  step.collective = collective;
  step.barrierVaries = varies;
  step.barrier = number.value;
  step.barrierThreads = threads.value;
  if (reduces) collect(emitter);
}

// With constant operands, which are the usual ones, the C compiler can move whole vectors.
void offerWholeShuffle(Emitter& emitter, int mode) {
  if (emitter.scope().checking || emitter.instruction().guard || emitter.operandCount() != 5) return;
  std::int32_t constants[3];
  for (std::size_t i = 0; i < 3; ++i) {
    const Operand& operand = emitter.resolve(emitter.operand(2 + i));
    if (operand.kind != Operand::Kind::integer) return;
    constants[i] = operand.value;
  }
  const auto [b, c, members] = constants;
  if (members != -1) return;
  std::string text = "const Eight *v = (Eight*)warp->value, v0 = v[0], v1 = v[1], v2 = v[2], v3 = v[3];\n";
  for (int lane = 0; lane < adsmLanes; ++lane) {
    const unsigned source = adsmShuffleSource(lane, mode, b, c) % adsmLanes;
    if (lane % 8 == 0) text += fill("((Eight*)warp->result)[$0] = (Eight){", {std::to_string(lane / 8)});
    text += fill("v$0[$1]$2",
                 {std::to_string(source / 8), std::to_string(source % 8), lane % 8 == 7 ? "};\n" : ", "});
  }
  emitter.offerShortcut(text);
}

void emitShuffle(Emitter& emitter) {
  const int mode = emitter.requireOneOf({"up", "down", "bfly", "idx"});
  offerWholeShuffle(emitter, mode);
  post(emitter, "selector",
       fill("adsmShuffleSource(lane, $0, $1, $2)",
            {std::to_string(mode), emitter.read(2, Type::s32), emitter.read(3, Type::s32)}));
  post(emitter, "value", emitter.read(1, Type::b32));
  meet(emitter, Collective::shuffle);
  collect(emitter);
}

void emitCollective(Emitter& emitter, Collective collective, Type sourceType) {
  if (sourceType != Type::none) postWide(emitter, emitter.read(1, sourceType));
  meet(emitter, collective);
  collect(emitter);
}

void emitVote(Emitter& emitter) {
  static constexpr Collective votes[] = {Collective::all, Collective::any, Collective::uniform,
                                         Collective::ballot};
  emitCollective(emitter, votes[emitter.requireOneOf({"all", "any", "uni", "ballot"})], Type::pred);
}

void emitReduction(Emitter& emitter) {
  if (ptx::isFloat(emitter.type())) emitter.refuse();
  const bool isSigned = ptx::isSigned(emitter.type());
  const Collective reductions[] = {Collective::add,
                                   isSigned ? Collective::minSigned : Collective::minUnsigned,
                                   isSigned ? Collective::maxSigned : Collective::maxUnsigned,
                                   Collective::and_,
                                   Collective::or_,
                                   Collective::xor_};
  emitCollective(emitter, reductions[emitter.requireOneOf({"add", "min", "max", "and", "or", "xor"})],
                 Type::b32);
}

}  // namespace

Builtin builtinNamed(std::string_view name) {
  static constexpr std::pair<std::string_view, Builtin> builtins[] = {{"vprintf", Builtin::print},
                                                                      {"__assertfail", Builtin::assertFail},
                                                                      {"malloc", Builtin::allocate},
                                                                      {"free", Builtin::free}};
  for (const auto& [known, builtin] : builtins) {
    if (known == name) return builtin;
  }
  return Builtin::none;
}

Translation translateEntry(const Scope& scope) {
  static const ptx::Instruction entry{.name = "entry"};
  Emitter emitter(scope, entry);
  const ptx::Function& function = scope.function;
  if (function.isKernel) return emitter.finish();
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    if (function.parameters[i].kind != Operand::Kind::reg) continue;
    transfer(emitter, function.parameters[i], scope.frame.slots[function.results.size() + i], false);
  }
  if (usesAlloca(function)) {
    emitter.raise(Effect::memory);
    emitter.writeRegister(scope.entryStackRegister(), "warp->allocated[lane]");
  }
  return emitter.finish();
}

bool emitControl(Emitter& emitter) {
  switch (emitter.opcode()) {
    case Opcode::bra: emitter.end(Exit::branch).target = labelOf(emitter, emitter.operand(0)); break;
    case Opcode::brx: emitIndexedBranch(emitter); break;
    case Opcode::call: emitCall(emitter); break;
    case Opcode::ret: emitReturn(emitter); break;
    case Opcode::exit: emitter.end(Exit::exit); break;
    case Opcode::trap:
    case Opcode::brkpt: emitter.end(Exit::trap); break;
    case Opcode::bar:
    case Opcode::barrier: emitBarrier(emitter); break;
    case Opcode::shfl: emitShuffle(emitter); break;
    case Opcode::vote: emitVote(emitter); break;
    case Opcode::redux: emitReduction(emitter); break;
    case Opcode::elect: emitCollective(emitter, Collective::elect, Type::none); break;
    case Opcode::match:
      emitCollective(emitter,
                     emitter.requireOneOf({"any", "all"}) == 0 ? Collective::matchAny : Collective::matchAll,
                     emitter.type());
      break;
    case Opcode::activemask:
      emitter.statement().varies = true;
      emitter.write(Type::b32, "mask");
      break;
    case Opcode::nanosleep:  // may last any time from 0 up
      emitter.poll();
      emitter.code("; ");
      break;
    default: return false;
  }
  emitter.take("uni");
  return true;
}

}  // namespace adsm::vgpu
