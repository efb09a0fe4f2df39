// Textures and surfaces. The generated code only gathers the operands: texture.h does the work.
#include "libadsm/vgpu/engine/emitter.hpp"
#include "libadsm/vgpu/engine/texture.h"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

// Declares an AdsmTextureCall, and returns its name.
std::string beginCall(Emitter& emitter, const Operand& address, AdsmTextureOperation operation,
                      std::size_t option) {
  if (address.kind != Operand::Kind::address || address.elements.empty() || address.elements.size() > 2 ||
      address.elements[0].kind != Operand::Kind::reg) {
    emitter.refuse("only texture and surface objects are supported");
  }
  emitter.raise(Effect::memory);
  emitter.statement().varies = true;
  return emitter.temporary("struct AdsmTextureCall",
                           fill("{$0, $1, $2}", {emitter.read(address.elements[0], Type::u64),
                                                 std::to_string(operation), std::to_string(option)}));
}

void finishCall(Emitter& emitter, const std::string& call) {
  emitter.code(emitter.callHost("texture", "warp, lane, &" + call) + "; ");
}

void setPlace(Emitter& emitter, const std::string& call, const Operand& address, Type type) {
  static constexpr std::size_t dimensions[] = {1, 2, 3, 1, 2, 3, 3};
  const std::size_t shape = emitter.requireOneOf({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  const bool layered =
      shape == adsmShapeLayered1d || shape == adsmShapeLayered2d || shape == adsmShapeLayeredCube;
  const std::span<const Operand> given = elementsOf(address.elements.back());
  const std::size_t first = layered ? 1 : 0;
  if (address.elements.size() != 2 || given.size() < first + dimensions[shape])
    emitter.refuse("it lacks a coordinate");
  emitter.code(fill("$0.shape = $1; $0.floatCoordinates = $2; $0.layer = $3; ",
                    {call, std::to_string(shape), type == Type::f32 ? "1" : "0",
                     layered ? emitter.read(given[0], Type::u32) : "0"}));
  for (std::size_t i = 0; i < dimensions[shape]; ++i) {
    emitter.code(fill("$0.coordinates[$1] = $2; ",
                      {call, std::to_string(i), emitter.readBits(given[first + i], type)}));
  }
}

std::string element(const std::string& call, Type type, std::size_t index) {
  return fill("(($0*)$1.data)[$2]", {unsignedType(ptx::sizeOf(type)), call, std::to_string(index)});
}

void writeResults(Emitter& emitter, const std::string& call, Type type) {
  const std::span<const Operand> results = elementsOf(emitter.firstResult());
  if (results.size() * ptx::sizeOf(type) > sizeof AdsmTextureCall::data)
    emitter.refuse("its result is too large");
  for (std::size_t i = 0; i < results.size(); ++i)
    emitter.writeBits(results[i], type, element(call, type, i));
  emitter.write(emitter.secondResult(), Type::pred, "1");  // every texel is resident
}

void emitFetch(Emitter& emitter) {
  const bool gathers = emitter.opcode() == Opcode::tld4;
  if (!emitter.take("v4") || ptx::sizeOf(emitter.type()) != 4)
    emitter.refuse("it must give four 32-bit values");
  const std::string call = beginCall(emitter, emitter.operand(1), gathers ? adsmGather : adsmFetch,
                                     gathers ? emitter.requireOneOf({"r", "g", "b", "a"}) : 0);
  setPlace(emitter, call, emitter.operand(1), emitter.type(1));
  // There is one level of detail, so the operands that choose it are passed over.
  std::size_t at = 2 + emitter.takeOneOf({"base", "level", "grad"}).value_or(0);
  if (at < emitter.operandCount() && emitter.operand(at).kind == Operand::Kind::vector) {
    const std::vector<Operand>& offsets = emitter.operand(at++).elements;
    for (std::size_t i = 0; i < offsets.size() && i < 3; ++i) {
      emitter.code(
          fill("$0.offset[$1] = $2; ", {call, std::to_string(i), emitter.read(offsets[i], Type::s32)}));
    }
  }
  if (at != emitter.operandCount()) emitter.refuse("depth comparison is not supported");
  finishCall(emitter, call);
  writeResults(emitter, call, emitter.type());
}

void emitSurfaceAccess(Emitter& emitter) {
  const bool stores = emitter.opcode() == Opcode::sust;
  const Type type = emitter.type();
  emitter.requireOneOf({"b"});
  emitter.takeOneOf({"v2", "v4"});
  emitter.takeOneOf({"ca", "cg", "cs", "cv", "wb", "wt"});
  const Operand& address = emitter.operand(stores ? 0 : 1);
  const std::span<const Operand> values = elementsOf(emitter.operand(stores ? 1 : 0));
  const std::size_t bytes = values.size() * ptx::sizeOf(type);
  if (bytes == 0 || bytes > sizeof AdsmTextureCall::data) emitter.refuse("it moves 1 to 16 bytes");
  const std::string call = beginCall(emitter, address, stores ? adsmStore : adsmLoad,
                                     emitter.takeOneOf({"trap", "clamp", "zero"}).value_or(adsmSurfaceTrap));
  setPlace(emitter, call, address, Type::s32);
  emitter.code(fill("$0.bytes = $1; ", {call, std::to_string(bytes)}));
  for (std::size_t i = 0; stores && i < values.size(); ++i) {
    emitter.code(fill("$0 = $1; ", {element(call, type, i), emitter.readBits(values[i], type)}));
  }
  finishCall(emitter, call);
  if (!stores) writeResults(emitter, call, type);
}

void emitQuery(Emitter& emitter) {
  const std::size_t query = emitter.requireOneOf({"width", "height", "depth"});
  emitter.take("level");
  const std::string call = beginCall(emitter, emitter.operand(1), adsmQuery, query);
  finishCall(emitter, call);
  writeResults(emitter, call, Type::b32);
}

}  // namespace

bool emitTexture(Emitter& emitter) {
  switch (emitter.opcode()) {
    case Opcode::tex:
    case Opcode::tld4: emitFetch(emitter); return true;
    case Opcode::suld:
    case Opcode::sust: emitSurfaceAccess(emitter); return true;
    case Opcode::txq:
    case Opcode::suq: emitQuery(emitter); return true;
    default: return false;
  }
}

}  // namespace adsm::vgpu
