// PTX as plain data. Names are resolved to indices and nested scopes are flattened, so a user of the IR never
// looks anything up by name. An instruction that the parser has never heard of is kept, and prints as it
// came.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace adsm::ptx {

// Input that is not PTX or a fat binary, or is past a limit. The message names the line and the cause.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// clang-format off
enum class Type : std::uint8_t {
  none, pred, b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64,
  u16x2, s16x2, f16, f16x2, bf16, bf16x2, tf32, f32, f64,
};
// clang-format on

unsigned sizeOf(Type type);  // in bytes; 0 for none and pred
bool isSigned(Type type);
bool isFloat(Type type);
std::string_view nameOf(Type type);
std::optional<Type> typeNamed(std::string_view name);

enum class Space : std::uint8_t { generic, param, global, shared, local, constant };

std::string_view nameOf(Space space);
std::optional<Space> spaceNamed(std::string_view name);  // "shared::cta" is shared, and so on

// The first word of an instruction. A name that C++ reserves ends in an underscore.
enum class Opcode : std::uint8_t {
  unknown,
#define ADSM_OPCODE(identifier, text) identifier,
#include "libadsm/ptx/opcodes.def"
#undef ADSM_OPCODE
};

struct Operand {
  enum class Kind : std::uint8_t {
    reg,             // Function::registers[index]; `negated` for !p
    special,         // `name` is "%tid.x", "%laneid", ... (WARP_SZ becomes an integer)
    integer,         // `value`
    float32,         // `value` holds the bits
    float64,         // `value` holds the bits; a decimal literal is one of these
    localVariable,   // address of Function::variables[index], plus `value`
    moduleVariable,  // address of Module::variables[index], plus `value`
    function,        // Module::functions[index]
    label,           // Function::labels[index]
    prototype,       // Function::prototypes[index]
    address,         // [elements[0] + value]; an absolute one has an integer there; tex has more elements
    vector,          // {elements...}
    list,            // (elements...), in calls
    pair,            // elements[0]|elements[1]
    sink,            // _
  };

  Kind kind = Kind::sink;
  bool negated = false;
  std::uint32_t index = 0;
  std::int64_t value = 0;
  std::string name;  // also a register's selector, such as "b0"
  std::vector<Operand> elements;
};

struct SourcePosition {
  std::uint32_t file = 0, line = 0;  // from .loc; line 0 when there is none
};

struct Instruction {
  Opcode opcode = Opcode::unknown;
  std::string name;                    // the opcode's text
  std::vector<std::string> modifiers;  // all of them, in order, without dots: {"global", "nc", "v2", "f32"}
  std::vector<Type> types;             // decoded from the modifiers, in order
  Space space = Space::generic;        // decoded: the first one named
  std::uint8_t vectorWidth = 1;        // decoded
  std::optional<Operand> guard;        // @p or @!p
  std::vector<Operand> operands;  // as written; a call has [list of results,] callee[, list][, prototype]
  std::uint32_t line = 0;         // in the PTX text
  SourcePosition source;
  std::vector<std::string> pragmas;  // hints to ptxas that stand just before it, such as "nounroll"

  bool has(std::string_view modifier) const;
  Type type() const { return types.empty() ? Type::none : types.front(); }
  std::string spelling() const;   // "ld.global.nc.v2.f32"
  const Operand& callee() const;  // of a call: a function or a reg
};

// The instruction spelt "ld.global.f32" or the like, with its decoded fields filled in.
Instruction makeInstruction(std::string_view spelling, std::vector<Operand> operands = {});

struct Register {
  std::string name;  // unique in its function
  Type type = Type::none;
};

// An address inside an initial value.
struct Relocation {
  std::uint64_t offset = 0;  // in the initial value
  Operand target;            // a moduleVariable or a function
  bool generic = false;      // generic(x)
  int byte = -1;             // -1: all 8 bytes of the address; else only this one, as in 0xFF00(x)
};

enum class Linkage : std::uint8_t { internal, visible, weak, common, external };

struct Variable {
  std::string name;  // unique in its function or module
  Space space = Space::global;
  Linkage linkage = Linkage::internal;
  Type type = Type::b8;
  bool array = false;
  bool managed = false;
  std::uint64_t size = 0;  // in bytes; 0 for `name[]`
  std::uint32_t alignment = 1;
  std::vector<std::uint8_t> initialValue;  // the rest, up to `size`, is zero
  std::vector<Relocation> relocations;
  std::optional<Space> pointee;        // of a kernel's parameter that is marked .ptr
  std::uint32_t pointeeAlignment = 0;  // 0 if not stated
};

struct Label {
  std::string name;              // unique in its function
  std::uint32_t position = 0;    // index in Function::body; may equal its size
  std::vector<Operand> targets;  // not empty for a .branchtargets or .calltargets list, which has no position
};

struct Prototype {
  std::string name;
  std::vector<Variable> results, parameters;
};

// .maxntid 256,1,1 and the like.
struct Directive {
  std::string name;
  std::vector<std::uint64_t> values;
};

struct Function {
  std::string name;
  bool isKernel = false;
  bool defined = false;  // false for vprintf and other declarations
  Linkage linkage = Linkage::internal;
  std::vector<Operand> results, parameters;  // each a localVariable in param space, or a reg
  std::vector<Directive> directives;
  std::vector<Register> registers;  // only those that are used
  std::vector<Variable> variables;  // parameters, call arguments, .local and .shared
  std::vector<Label> labels;
  std::vector<Prototype> prototypes;
  std::vector<Instruction> body;
};

struct SourceFile {
  std::uint32_t number = 0;
  std::string path;
};

struct Module {
  unsigned versionMajor = 0, versionMinor = 0;
  std::string target;  // "sm_75"
  std::vector<SourceFile> files;
  std::vector<Variable> variables;
  std::vector<Function> functions;

  unsigned architecture() const;  // 75 for "sm_75"
  std::optional<std::uint32_t> findFunction(std::string_view name) const;
  std::optional<std::uint32_t> findVariable(std::string_view name) const;
};

// One instruction of a module.
struct Site {
  std::uint32_t function = 0, instruction = 0;
  auto operator<=>(const Site&) const = default;
};

// Where a kernel's arguments lie when they are packed as the driver packs them.
struct ParameterLayout {
  struct Slot {
    std::uint32_t offset = 0, size = 0;
  };
  std::vector<Slot> slots;
  std::uint32_t size = 0;
};
ParameterLayout parameterLayout(const Function& kernel);

// What a kernel can reach: by calls, by addresses that it takes, and through initial values. An indirect call
// reaches every function whose address the module takes. Both lists are sorted, and hold indices in the
// module.
struct Reach {
  std::vector<std::uint32_t> functions, variables;
};
Reach reachOf(const Module& module, std::uint32_t kernel);

// The functions that are named other than as the callee of a call, sorted.
std::vector<std::uint32_t> addressTakenFunctions(const Module& module);

Module parse(std::string_view text);  // throws FormatError
std::string print(const Module& module);

}  // namespace adsm::ptx
