// Loads, stores, atomics, and the conversion of addresses.
//
// An address in shared, local or parameter space is an offset. Its generic form is where the CPU finds it,
// less the displacement, so that a generic access is just a global one.
#include "libadsm/vgpu/engine/reals.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Space;
using ptx::Type;
using Kind = MemoryAccess::Kind;

bool isWindow(Space space) {
  return space == Space::shared || space == Space::local || space == Space::param;
}

void takeSpaceAndHints(Emitter& emitter) {
  emitter.ignore({"global", "shared", "local", "const", "param", "L1", "L2", "weak", "unified"});
  emitter.takeOneOf({"cta", "cluster", "gpu", "sys"});
  emitter.takeOneOf({"v2", "v4", "v8"});
  emitter.takeOneOf({"ca", "cs", "lu", "wb"});
  emitter.take("nc");
}

// Whether the access may be how threads talk to each other.
bool takeOrdering(Emitter& emitter) {
  emitter.take("mmio");
  return emitter.takeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel", "cg", "cv", "wt"})
      .has_value();
}

const ptx::Variable* variableOf(const Scope& scope, const Operand& operand) {
  if (operand.kind == Operand::Kind::localVariable) return &scope.function.variables[operand.index];
  return operand.kind == Operand::Kind::moduleVariable ? &scope.module.variables[operand.index] : nullptr;
}

// Only a kernel's own parameters are in parameter space. Those of calls are in local memory.
Space spaceOf(const Scope& scope, Space named, const Operand& base) {
  const ptx::Variable* variable = variableOf(scope, base);
  const Space space = variable != nullptr && named == Space::generic ? variable->space : named;
  if (space != Space::param) return space;
  const bool ofKernel = base.kind == Operand::Kind::localVariable ? scope.frame.isKernelArgument[base.index]
                                                                  : scope.function.isKernel;
  return ofKernel ? Space::param : Space::local;
}

std::string windowOf(Emitter& emitter, Space space) {
  if (space == Space::local) return emitter.stack();
  return space == Space::shared ? emitter.blockField("char*", "shared")
                                : "(char*)" + emitter.blockField("const char*", "arguments");
}

std::string genericWindowOf(Emitter& emitter, Space space) {
  return fill("((u64)$0 - $1)", {windowOf(emitter, space), emitter.blockField("u64", "displacement")});
}

struct Location {
  std::string pointer;  // a char*
  Space space;
};

Location locate(Emitter& emitter, const Operand& address, Space named, Kind kind, unsigned size) {
  if (address.kind != Operand::Kind::address || address.elements.size() != 1 || size == 0) {
    emitter.refuse("it needs an address and a type");
  }
  const Scope& scope = emitter.scope();
  const Operand& base = emitter.resolve(address.elements[0]);
  const Space space = spaceOf(scope, named, address.elements[0]);
  const std::string start = emitter.read(address.elements[0], Type::u64);
  const std::string offset = std::to_string(address.value) + "l";
  const std::string sum = fill("($0 + $1)", {start, offset});
  const ptx::Variable* variable = variableOf(scope, base);
  const auto inside = static_cast<std::uint64_t>(base.value) + address.value;
  const bool isSafe = variable != nullptr && spaceOf(scope, variable->space, base) == space &&
                      inside < variable->size && size <= variable->size - inside &&
                      (!scope.checking || (inside % size == 0 && space != Space::global));
  const bool neverChanges =
      space == Space::param || space == Space::constant || emitter.instruction().has("nc");
  if (!isSafe || !neverChanges || kind != Kind::read) {
    emitter.raise(Effect::memory);
    emitter.statement().access = {space, kind != Kind::read,
                                  base.kind == Operand::Kind::reg ? std::optional(base.index) : std::nullopt};
  }
  if (!isSafe && !isWindow(space)) emitter.statement().usesGlobalMemory = true;

  const bool observed = scope.observed && !isSafe && (space == Space::global || space == Space::generic);
  if (observed) emitter.statement().varies = true;
  if (!isSafe && (space == Space::global || space == Space::generic)) emitter.statement().globalBytes += size;

  std::string pointer;
  if (isSafe && isWindow(space)) {
    pointer = fill("$0 + $1", {windowOf(emitter, space), sum});
  } else if (!isSafe && (scope.checking || observed || space == Space::local || space == Space::param)) {
    const std::uint32_t description = encodeAccess({space, kind, static_cast<std::uint16_t>(size)});
    pointer = emitter.callHost("check", fill("warp, lane, $0, $1", {sum, std::to_string(description)}));
    if (!scope.checking && space == Space::local) {
      pointer = fill("(u64)(u32)$0 + $1 <= stackBytes ? $2 + (u32)$0 : $3",
                     {sum, std::to_string(size), emitter.stack(), pointer});
    }
  } else if (space == Space::shared) {
    // Wrapping the base alone lets accesses with the same one share the work.
    const bool isNear = address.value >= 0 && address.value < maxSharedBytes;
    const std::string wrapped = !isNear                           ? sum
                                : base.kind == Operand::Kind::reg ? registerName(base.index)
                                                                  : start;
    pointer = fill("$0 + WRAP_SHARED($1) + $2", {windowOf(emitter, space), wrapped, isNear ? offset : "0"});
  } else {
    pointer = fill("(char*)($0 + $1) + $2", {start, emitter.blockField("u64", "displacement"), offset});
  }
  return {emitter.temporary("char*", pointer), space};
}

std::span<const Operand> vectorOf(Emitter& emitter, const Operand& operand) {
  const auto elements = elementsOf(operand);
  if (elements.size() != emitter.instruction().vectorWidth) emitter.refuse("its vector has the wrong length");
  return elements;
}

std::string cell(const std::string& pointer, unsigned bytes, std::size_t index, bool isVolatile = false) {
  return fill("(($0m$1*)$2)[$3]",
              {isVolatile ? "volatile " : "", std::to_string(8 * bytes), pointer, std::to_string(index)});
}

// A vector that threads talk through moves in one piece, as on a GPU: scans rely on that for a value and its
// flag.
void emitLoad(Emitter& emitter) {
  const Type type = emitter.type();
  const unsigned bytes = ptx::sizeOf(type);
  const auto elements = vectorOf(emitter, emitter.operand(0));
  const unsigned total = bytes * elements.size();
  const auto [pointer, space] =
      locate(emitter, emitter.operand(1), emitter.instruction().space, Kind::read, total);
  const bool ordered = takeOrdering(emitter);
  std::string whole;
  if (ordered) emitter.poll(space == Space::shared);
  if (ordered && total <= 16) whole = emitter.temporary("u128", "(u128)" + cell(pointer, total, 0, true));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    emitter.writeBits(
        elements[i], type,
        whole.empty() ? cell(pointer, bytes, i) : fill("$0 >> $1", {whole, std::to_string(8 * bytes * i)}));
  }
  if (ordered) emitter.code("__atomic_thread_fence(__ATOMIC_ACQUIRE); ");
}

void emitStore(Emitter& emitter) {
  const Type type = emitter.type();
  const unsigned bytes = ptx::sizeOf(type);
  const auto elements = vectorOf(emitter, emitter.operand(1));
  const unsigned total = bytes * elements.size();
  const std::string pointer =
      locate(emitter, emitter.operand(0), emitter.instruction().space, Kind::write, total).pointer;
  const bool ordered = takeOrdering(emitter);
  if (ordered) {
    emitter.raise(Effect::ordered);
    emitter.keepScalar();
    emitter.code("__atomic_thread_fence(__ATOMIC_RELEASE); ");
  }
  const bool inOnePiece = ordered && total <= 16;
  std::string whole = "(u128)0";
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::string value = emitter.readBits(elements[i], type);
    whole += fill(" | (u128)($0)$1 << $2", {unsignedType(bytes), value, std::to_string(8 * bytes * i)});
    if (!inOnePiece)
      emitter.code(fill("$0 = (m$1)$2; ", {cell(pointer, bytes, i), std::to_string(8 * bytes), value}));
  }
  if (inOnePiece) {
    emitter.code(fill("$0 = (m$1)($2); ", {cell(pointer, total, 0, true), std::to_string(8 * total), whole}));
  }
}

struct AtomicRule {
  std::string_view name;
  std::string_view updated;  // from the old value $0 and the operands $1 and $2
  std::string_view builtin;  // that does it all for integers, if there is one
};

constexpr AtomicRule atomicRules[] = {
    {"add", "$0 + $1", "__atomic_fetch_add"},
    {"and", "$0 & $1", "__atomic_fetch_and"},
    {"or", "$0 | $1", "__atomic_fetch_or"},
    {"xor", "$0 ^ $1", "__atomic_fetch_xor"},
    {"exch", "$1", "__atomic_exchange_n"},
    {"min", "MIN($0, $1)", ""},
    {"max", "MAX($0, $1)", ""},
    {"inc", "$0 >= $1 ? 0 : $0 + 1", ""},
    {"dec", "$0 == 0 || $0 > $1 ? $1 : $0 - 1", ""},
    {"cas", "$0 == $1 ? $2 : $0", ""},
};

// The bits that a floating-point atomic leaves. Single precision flushes to zero, except in shared memory.
std::string updateReal(Emitter& emitter, const AtomicRule& rule, const std::string& old,
                       const std::string& operand, const std::string& pointer, Space space) {
  const Type type = emitter.type();
  if (rule.name != "add") emitter.refuse();
  if (type == Type::f64) return fill("B64(F64($0) + F64($1))", {old, operand});
  if (type == Type::f32) {
    std::string isShared = space == Space::shared ? "1" : "0";
    if (space == Space::generic) {
      isShared = fill("(u64)$0 - (u64)$1 < $2",
                      {pointer, windowOf(emitter, Space::shared), std::to_string(maxSharedBytes)});
    }
    return fill("B32($2 ? F32($0) + F32($1) : flushSingle(flushSingle(F32($0)) + flushSingle(F32($1))))",
                {old, operand, isShared});
  }
  emitter.take("noftz");
  const auto element = [&](int index) {
    const std::string sum =
        fill("(f64)$0 + $1", {widen(old, type, index, false), widen(operand, type, index, false)});
    return narrow(emitter, sum, type, adsmToNearest);
  };
  return isPacked(type) ? packHalves(element(0), element(1)) : element(0);
}

// Returns the old value.
std::string updateAtomically(Emitter& emitter, const AtomicRule& rule, const std::string& place, Space space,
                             const std::string& first, const std::string& second) {
  const Type type = emitter.type();
  const bool isReal = ptx::isFloat(type);
  const std::string bits = isReal ? unsignedType(ptx::sizeOf(type)) : cType(type);
  const std::string pointer = fill("($0*)&$1", {bits, place});
  // One CPU thread runs a whole thread block, so nothing races on its shared memory.
  const bool isPrivate = space == Space::shared || space == Space::local;
  const bool isWide = type == Type::b128;
  if (!isPrivate && !isReal && !isWide && !rule.builtin.empty()) {
    return emitter.temporary(bits, fill("$0($1, $2, __ATOMIC_SEQ_CST)", {rule.builtin, pointer, first}));
  }
  std::string old = emitter.temporary(bits, fill("*($0$1*)&$2", {isPrivate ? "" : "volatile ", bits, place}));
  const std::string updated = isReal ? updateReal(emitter, rule, old, first, pointer, space)
                                     : fill(rule.updated, {old, first, second});
  emitter.code(fill(
      isPrivate ? "*$0 = $2; "
      : isWide  ? "while (!compareExchangeWide($0, &$1, $2)); "
               : "while (!__atomic_compare_exchange_n($0, &$1, $2, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)); ",
      {pointer, old, updated}));
  return old;
}

void emitAtomic(Emitter& emitter) {
  const AtomicRule* rule = nullptr;
  for (const AtomicRule& candidate : atomicRules) {
    if (emitter.take(candidate.name)) rule = &candidate;
  }
  const Type type = emitter.type();
  const unsigned bytes = ptx::sizeOf(type);
  if (rule == nullptr || (bytes > 8 && rule->name != "cas" && rule->name != "exch")) emitter.refuse();
  takeOrdering(emitter);
  emitter.keepScalar();
  const std::size_t at = emitter.opcode() == Opcode::atom ? 1 : 0;
  const auto operands = vectorOf(emitter, emitter.operand(at + 1));
  const auto [pointer, space] = locate(emitter, emitter.operand(at), emitter.instruction().space,
                                       Kind::atomic, bytes * operands.size());
  const std::string second = rule->name == "cas" ? emitter.read(at + 2, type) : "";
  std::vector<std::string> olds;
  olds.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    olds.push_back(updateAtomically(emitter, *rule, cell(pointer, bytes, i), space,
                                    emitter.readBits(operands[i], type), second));
  }
  for (std::size_t i = 0; at == 1 && i < olds.size(); ++i) {
    const Operand& result = vectorOf(emitter, emitter.operand(0))[i];
    if (result.kind != Operand::Kind::reg || !emitter.scope().isRead[result.index]) continue;
    emitter.writeBits(result, type, olds[i]);
    emitter.poll();
  }
}

void emitConvertAddress(Emitter& emitter) {
  const Type type = emitter.type();
  const Space space = spaceOf(emitter.scope(), emitter.instruction().space, emitter.operand(1));
  const std::string_view pattern = emitter.take("to") ? "$0 - $1" : "(s32)$0 + $1";
  const std::string address = emitter.read(1, type);
  emitter.write(type, isWindow(space) ? fill(pattern, {address, genericWindowOf(emitter, space)}) : address);
}

std::string isInSpace(Emitter& emitter, const std::string& address, Space space) {
  const auto inWindow = [&](const std::string& size) {
    return fill("($0 - $1 < $2)", {address, genericWindowOf(emitter, space), size});
  };
  switch (space) {
    case Space::shared: return inWindow(std::to_string(maxSharedBytes));
    case Space::local: return inWindow("stackBytes");
    case Space::global:
      return fill("!($0 | $1)",
                  {isInSpace(emitter, address, Space::shared), isInSpace(emitter, address, Space::local)});
    case Space::constant: break;
    default: emitter.refuse();
  }
  std::string test = "0";
  const std::vector<ptx::Variable>& variables = emitter.scope().module.variables;
  for (std::uint32_t i = 0; i < variables.size(); ++i) {
    if (variables[i].space != Space::constant) continue;
    const std::string start =
        emitter.read(Operand{.kind = Operand::Kind::moduleVariable, .index = i}, Type::u64);
    test += fill(" | ($0 - $1 < $2)", {address, start, std::to_string(variables[i].size)});
  }
  return test;
}

// The copy is done at once, so there is never anything to wait for.
void emitAsyncCopy(Emitter& emitter) {
  if (!emitter.take("async")) emitter.refuse();
  if (emitter.takeOneOf({"commit_group", "wait_group", "wait_all"})) return;
  emitter.requireOneOf({"ca", "cg"});
  const std::int64_t size = emitter.operand(2).value;
  if (size != 4 && size != 8 && size != 16) emitter.refuse("it copies 4, 8 or 16 bytes");
  emitter.keepScalar();
  std::string count = std::to_string(size);
  if (emitter.operandCount() > (emitter.instruction().has("L2::cache_hint") ? 4 : 3)) {
    const Operand& given = emitter.operand(3);
    const bool ignoresSource = given.kind == Operand::Kind::reg &&
                               emitter.scope().function.registers[given.index].type == Type::pred;
    count = fill(ignoresSource ? "($0 ? 0 : $1)" : "MIN($0, $1)", {emitter.read(given, Type::u32), count});
  }
  const std::string to = locate(emitter, emitter.operand(0), Space::shared, Kind::write, size).pointer;
  emitter.code(fill("__builtin_memset($0, 0, $1); if ($2) { ", {to, std::to_string(size), count}));
  const std::string from = locate(emitter, emitter.operand(1), Space::global, Kind::read, size).pointer;
  emitter.code(fill("for (u32 i = 0; i < $2; i++) $0[i] = $1[i]; } ", {to, from, count}));
}

void emitFence(Emitter& emitter) {
  const bool withinBlock = emitter.take("cta");
  emitter.ignore(
      {"gl", "gpu", "sys", "cluster", "sc", "acq", "release", "proxy", "alias", "async", "shared"});
  emitter.poll(withinBlock);
  // The lanes share a CPU thread, so one fence serves them all.
  const std::string_view needed = withinBlock                   ? "0"
                                  : emitter.instruction().guard ? "1"
                                                                : "lane == __builtin_ctz(mask)";
  emitter.code(fill("if ($0) __atomic_thread_fence(__ATOMIC_SEQ_CST); ", {needed}));
}

void emitStackOperation(Emitter& emitter) {
  emitter.raise(Effect::memory);
  if (emitter.opcode() == Opcode::stacksave) {
    emitter.write(emitter.type(), "warp->allocated[lane]");
  } else if (emitter.opcode() == Opcode::stackrestore) {
    emitter.code(fill("warp->allocated[lane] = $0; ", {emitter.read(0, Type::u32)}));
  } else {
    const std::string alignment = emitter.operandCount() > 2 ? emitter.read(2, Type::u32) : "8";
    emitter.write(emitter.type(),
                  emitter.callHost("allocate",
                                   fill("warp, lane, $0, $1", {emitter.read(1, emitter.type()), alignment})));
  }
}

}  // namespace

bool emitMemory(Emitter& emitter) {
  switch (emitter.opcode()) {
    case Opcode::ld:
    case Opcode::ldu: emitLoad(emitter); break;
    case Opcode::st: emitStore(emitter); break;
    case Opcode::atom:
    case Opcode::red: emitAtomic(emitter); break;
    case Opcode::cvta: emitConvertAddress(emitter); break;
    case Opcode::isspacep:
      emitter.write(Type::pred, isInSpace(emitter, emitter.read(1, Type::u64), emitter.instruction().space));
      break;
    case Opcode::cp: emitAsyncCopy(emitter); break;
    case Opcode::membar:
    case Opcode::fence: emitFence(emitter); break;
    case Opcode::alloca_:
    case Opcode::stacksave:
    case Opcode::stackrestore: emitStackOperation(emitter); break;
    case Opcode::createpolicy: emitter.write(Type::b64, "0"); [[fallthrough]];
    // Hints for caches and profilers, and ordering between kernels that never overlap here.
    case Opcode::prefetch:
    case Opcode::prefetchu:
    case Opcode::applypriority:
    case Opcode::discard:
    case Opcode::pmevent:
    case Opcode::griddepcontrol: emitter.ignore({""}); break;
    default: return false;
  }
  takeSpaceAndHints(emitter);
  return true;
}

}  // namespace adsm::vgpu
