#include "libadsm/partition/rewrite/builtins.hpp"

#include <algorithm>
#include <array>

#include "libadsm/partition/rewrite.hpp"
#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using Kind = Operand::Kind;

// Walks the format, copying the arguments to a buffer of its own with those for %s translated. The buffer has
// room for the 32 arguments that CUDA's printf reads. A letter's class is a bit in a mask, counted from '@'.
constexpr std::string_view printWrapper = R"(
.extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 arguments);
.visible .func (.param .b32 result) adsm$vprintf(.param .b64 format, .param .b64 arguments) {
  .local .align 8 .b8 buffer[512];
  .param .b64 passedFormat, passedArguments;
  .param .b32 returned;
  .reg .b64 %format, %cursor, %arguments, %buffer, %offset, %size, %from, %to, %value, %bit, %class;
  .reg .b32 %character, %word;
  .reg .pred %p, %wide;
  ld.param.u64 %cursor, [format];
  adsm$translate %format, %cursor;
  ld.param.u64 %arguments, [arguments];
  mov.u64 %buffer, buffer;
  mov.u64 %offset, 0;
  setp.eq.u64 %p, %cursor, 0;
  @%p bra done;
text:
  ld.u8 %character, [%cursor];
  add.s64 %cursor, %cursor, 1;
  setp.eq.u32 %p, %character, 0;
  @%p bra done;
  setp.ne.u32 %p, %character, 37;  // %
  @%p bra text;
  mov.pred %wide, 0;
conversion:
  ld.u8 %character, [%cursor];
  add.s64 %cursor, %cursor, 1;
  setp.eq.u32 %p, %character, 0;
  setp.ge.or.u64 %p, %offset, 504, %p;
  @%p bra done;
  setp.eq.u32 %p, %character, 37;
  @%p bra text;
  mov.u64 %size, 4;
  setp.eq.u32 %p, %character, 42;  // *
  @%p bra copy;
  sub.u32 %word, %character, 64;
  shl.b64 %bit, 1, %word;
  and.b64 %class, %bit, 0x0410140000001000;  // L j l t z
  setp.ne.or.u64 %wide, %class, 0, %wide;
  and.b64 %class, %bit, 0x0410150000001000;  // those, and h
  setp.ne.u64 %p, %class, 0;
  setp.lt.or.u32 %p, %character, 65, %p;  // a flag, a width or a precision
  @%p bra conversion;
  and.b64 %class, %bit, 0x000940E2000000E2;  // A E F G a e f g n p s
  setp.ne.u64 %p, %class, 0;
  @%p mov.u64 %size, 8;
  and.b64 %class, %bit, 0x0120821001000000;  // X d i o u x
  setp.ne.and.u64 %wide, %class, 0, %wide;
  @%wide mov.u64 %size, 8;
  setp.eq.u32 %p, %character, 99;  // c
  setp.ne.or.u64 %p, %class, 0, %p;
  setp.eq.or.u64 %p, %size, 8, %p;
  @!%p bra text;
copy:
  setp.eq.u64 %p, %size, 8;
  @%p add.s64 %offset, %offset, 7;
  @%p and.b64 %offset, %offset, -8;
  add.s64 %from, %arguments, %offset;
  add.s64 %to, %buffer, %offset;
  add.s64 %offset, %offset, %size;
  @%p bra copyWide;
  ld.u32 %word, [%from];
  st.local.u32 [%to], %word;
  setp.eq.u32 %p, %character, 42;
  @%p bra conversion;
  bra text;
copyWide:
  ld.u64 %value, [%from];
  st.local.u64 [%to], %value;
  setp.ne.u32 %p, %character, 115;  // s
  @%p bra text;
  adsm$translate %from, %value;
  st.local.u64 [%to], %from;
  bra text;
done:
  cvta.local.u64 %to, %buffer;
  st.param.b64 [passedFormat], %format;
  st.param.b64 [passedArguments], %to;
  call (returned), vprintf, (passedFormat, passedArguments);
  ld.param.b32 %word, [returned];
  st.param.b32 [result], %word;
  ret;
})";

constexpr std::string_view assertWrapper = R"(
.extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function,
                           .param .b64 characterSize);
.visible .func adsm$__assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function,
                                 .param .b64 characterSize) {
  .param .b64 passedMessage, passedFile, passedFunction, passedSize;
  .param .b32 passedLine;
  .reg .b64 %message, %file, %function, %size;
  .reg .b32 %line;
  ld.param.u64 %message, [message];
  ld.param.u64 %file, [file];
  ld.param.u32 %line, [line];
  ld.param.u64 %function, [function];
  ld.param.u64 %size, [characterSize];
  adsm$translate %message, %message;
  adsm$translate %file, %file;
  adsm$translate %function, %function;
  st.param.b64 [passedMessage], %message;
  st.param.b64 [passedFile], %file;
  st.param.b32 [passedLine], %line;
  st.param.b64 [passedFunction], %function;
  st.param.b64 [passedSize], %size;
  call __assertfail, (passedMessage, passedFile, passedLine, passedFunction, passedSize);
  ret;
})";

struct Builtin {
  std::string_view name;
  std::string_view arguments;  // a letter for each: f is a format, s a string, and - anything else
  std::string_view wrapper;
};

constexpr std::array<Builtin, 2> builtins{
    {{"vprintf", "f-", printWrapper}, {"__assertfail", "ss-s-", assertWrapper}}};

const Builtin* builtinOf(const ptx::Function& function) {
  const auto* const found = std::ranges::find(builtins, function.name, &Builtin::name);
  return found == builtins.end() || function.defined ? nullptr : found;
}

bool printsString(const std::vector<std::uint8_t>& format) {
  constexpr std::string_view beforeConversion = "0123456789.*#+-' hljztL";
  bool converting = false;
  for (const char character : format) {
    if (converting && character == 's') return true;
    converting = converting ? beforeConversion.find(character) != std::string_view::npos : character == '%';
  }
  return false;
}

bool needsWrapper(const ptx::Module& module, const Origins& origins, const Instruction& call,
                  const Builtin& builtin) {
  const std::vector<Operand>& arguments = call.operands.back().elements;
  if (arguments.size() != builtin.arguments.size()) return false;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (builtin.arguments[index] == '-') continue;
    const std::optional<Operand> literal = origins.variableIn(arguments[index]);
    if (!literal || literal->value != 0 || livesInArena(module, literal->index)) return true;
    if (builtin.arguments[index] == 'f' && printsString(module.variables[literal->index].initialValue))
      return true;
  }
  return false;
}

}  // namespace

std::vector<bool> callsNeedingWrapper(const ptx::Module& module, const ptx::Function& function,
                                      const Origins& origins) {
  std::vector<bool> needed(function.body.size());
  for (std::size_t position = 0; position < function.body.size(); ++position) {
    const Instruction& call = function.body[position];
    if (call.opcode != Opcode::call || call.callee().kind != Kind::function) continue;
    if (const Builtin* builtin = builtinOf(module.functions[call.callee().index])) {
      needed[position] = needsWrapper(module, origins, call, *builtin);
    }
  }
  return needed;
}

std::string wrapperName(const ptx::Function& builtin) {
  return std::string(reservedMark) + builtin.name;
}

ptx::Module wrapperModule(const ptx::Function& builtin) {
  return ptx::parse(".version 3.2\n.target sm_20\n" + std::string(builtinOf(builtin)->wrapper));
}

}  // namespace adsm::partition
