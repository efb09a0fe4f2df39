#include "libadsm/opencl/compiler/assembly.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "libadsm/opencl/compiler/options.hpp"

namespace adsm::opencl {
namespace {

constexpr std::size_t none = std::string_view::npos;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != none;
}

std::size_t lastNumberIn(std::string_view text) {
  std::size_t number = 0;
  std::from_chars(text.data() + (text.rfind(' ') + 1), text.end(), number);
  return number;
}

bool definesKernel(std::string_view line) {
  return line.starts_with("define ") && has(line.substr(0, line.find('@')), " spir_kernel ");
}

// The metadata that a function's definition names.
class Attachments {
 public:
  using Nodes = std::map<std::string_view, std::string_view>;
  Attachments(std::string_view line, const Nodes& nodes) : line_(line), nodes_(nodes) {}

  std::vector<std::string_view> operator[](std::string_view kind) const {
    const std::string mark = fmt::format(" !{} ", kind);
    if (!has(line_, mark)) return {};
    const std::string_view rest = line_.substr(line_.find(mark) + mark.size());
    return itemsOf(nodes_.at(rest.substr(0, rest.find(' '))));
  }

 private:
  std::string_view line_;
  const Nodes& nodes_;
};

// "uint4" for {"<4 x i32> undef", "i32 0"}.
std::string hintedType(const std::vector<std::string_view>& hint) {
  std::string_view type = hint.at(0).substr(0, hint.at(0).rfind(' '));
  std::string_view count;
  if (type.starts_with('<')) {
    count = type.substr(1, type.find(' ') - 1);
    type = type.substr(type.rfind(' ') + 1);
    type.remove_suffix(1);
  }
  const std::map<std::string_view, std::string_view> integers{
      {"i8", "char"}, {"i16", "short"}, {"i32", "int"}, {"i64", "long"}};
  if (!integers.contains(type)) return fmt::format("{}{}", type, count);
  return fmt::format("{}{}{}", lastNumberIn(hint.at(1)) == 0 ? "u" : "", integers.at(type), count);
}

void readAttributes(Signature& kernel, const Attachments& attached) {
  std::vector<std::string> attributes;
  for (const std::string_view name : {"reqd_work_group_size", "work_group_size_hint"}) {
    const std::vector<std::string_view> items = attached[name];
    std::array<std::size_t, 3> size{};
    if (items.size() != size.size()) continue;
    std::ranges::transform(items, size.begin(), lastNumberIn);
    if (name.starts_with("reqd")) kernel.requiredGroup = size;
    attributes.push_back(fmt::format("{}({})", name, fmt::join(size, ",")));
  }
  if (const auto hint = attached["vec_type_hint"]; !hint.empty())
    attributes.push_back(fmt::format("vec_type_hint({})", hintedType(hint)));
  kernel.attributes = fmt::to_string(fmt::join(attributes, " "));
}

Signature signatureOf(std::string_view line, const Attachments& attached) {
  constexpr std::array<cl_kernel_arg_address_qualifier, 4> spaces{
      CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_CONSTANT,
      CL_KERNEL_ARG_ADDRESS_LOCAL};
  const std::string_view rest = line.substr(line.find('@') + 1);
  Signature kernel{.name = std::string(rest.substr(0, rest.find('(')))};
  readAttributes(kernel, attached);
  const auto names = attached["kernel_arg_name"], types = attached["kernel_arg_type"],
             places = attached["kernel_arg_addr_space"], qualifiers = attached["kernel_arg_type_qual"],
             accesses = attached["kernel_arg_access_qual"], bases = attached["kernel_arg_base_type"];
  for (std::size_t index = 0; index < names.size(); ++index) {
    Parameter& parameter = kernel.parameters.emplace_back(Parameter{
        stringIn(names[index]), stringIn(types.at(index)), spaces.at(lastNumberIn(places.at(index)))});
    if (stringIn(accesses.at(index)) != "none" || stringIn(bases.at(index)) == "sampler_t") {
      throw BuildFailure{BuildFailure::Cause::code,
                         fmt::format("error: kernel {} takes an {}, and this device supports no images\n",
                                     kernel.name, parameter.type)};
    }
    if (has(qualifiers.at(index), "const")) parameter.qualifiers |= CL_KERNEL_ARG_TYPE_CONST;
    if (has(qualifiers.at(index), "restrict")) parameter.qualifiers |= CL_KERNEL_ARG_TYPE_RESTRICT;
    if (has(qualifiers.at(index), "volatile")) parameter.qualifiers |= CL_KERNEL_ARG_TYPE_VOLATILE;
  }
  return kernel;
}

void removeWord(std::string& line, std::string_view word) {
  if (const std::size_t place = line.find(fmt::format(" {} ", word)); place != none)
    line.erase(place, word.size() + 1);
}

}  // namespace

std::vector<std::string_view> linesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

std::vector<std::string_view> itemsOf(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 1;
  int depth = 0;
  bool quoted = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const std::string_view symbol = text.substr(index, 1);
    quoted ^= symbol == "\"";
    if (quoted) continue;
    depth += static_cast<int>(has("([{<", symbol)) - static_cast<int>(has(")]}>", symbol));
    if (depth > 1 || (depth == 1 && symbol != ",")) continue;
    start = text.find_first_not_of(' ', start);
    if (start < index) items.push_back(text.substr(start, index - start));
    if (depth == 0) break;
    start = index + 1;
  }
  return items;
}

std::string stringIn(std::string_view text) {
  std::string value;
  for (std::size_t index = text.find('"') + 1; index < text.size() && text[index] != '"'; ++index) {
    unsigned char code = text[index];
    if (code == '\\' && text.substr(++index, 1) != "\\" && index + 2 <= text.size()) {
      std::from_chars(&text[index], &text[index] + 2, code, 16);
      ++index;
    }
    value += static_cast<char>(code);
  }
  return value;
}

void checkSymbols(std::string_view assembly) {
  for (const std::string_view line : linesOf(assembly)) {
    if (!line.starts_with('@') && !line.starts_with("define ")) continue;
    const std::string_view rest = line.substr(line.find('@') + 1),
                           name = rest.substr(0, rest.find_first_of(" ("));
    const auto refuse = [&](const char* why) {
      throw BuildFailure{BuildFailure::Cause::code, fmt::format("error: {}: {}\n", name, why)};
    };
    if (name == "WARP_SZ" || name == "_") refuse("PTX reserves this name");
    if (definesKernel(line) && name.starts_with('"')) refuse("a kernel's name must be ASCII");
    // Programs with the same code would share it.
    if (has(line.substr(0, line.find('"')), " addrspace(1) global "))
      refuse("this device has no global variables");
  }
}

std::vector<Signature> signaturesIn(std::string_view assembly) {
  const std::vector<std::string_view> lines = linesOf(assembly);
  Attachments::Nodes nodes;
  for (const std::string_view line : lines) {
    if (line.starts_with('!') && has(line, "{"))
      nodes[line.substr(0, line.find(' '))] = line.substr(line.find('{'));
  }
  std::vector<Signature> kernels;
  for (const std::string_view line : lines) {
    if (definesKernel(line)) kernels.push_back(signatureOf(line, Attachments(line, nodes)));
  }
  return kernels;
}

std::string withCallsInlined(std::string_view assembly) {
  std::string result;
  // LLVM takes `restrict` to mean that a barrier changes nothing behind the pointer.
  const bool synchronises = has(assembly, "barrier") || has(assembly, "fence") || has(assembly, "wait_group");
  for (const std::string_view original : linesOf(assembly)) {
    std::string line(original);
    while (synchronises && line.starts_with("define ") && has(line, " noalias ")) removeWord(line, "noalias");
    if (line.starts_with("attributes #")) {
      for (const char* word : {"noinline", "optnone", "alwaysinline", "inlinehint"}) removeWord(line, word);
      line.insert(line.find('{') + 1, " alwaysinline");
    } else if (line.starts_with("define ") && !definesKernel(line)) {
      // A plain `inline` function has no definition that may be called, and many kernels rely on one.
      for (const char* word : {"available_externally", "linkonce_odr", "weak", "internal", "dso_local"})
        removeWord(line, word);
      line.insert(line.find(' '), " internal");
    }
    result += line + '\n';
  }
  return result;
}

bool callsRealFunctions(std::string_view assembly) {
  return std::ranges::any_of(linesOf(assembly), [](std::string_view line) {
    const std::string_view result = line.substr(0, line.find('@'));
    return line.starts_with("declare ") && has(line, " @_Z") &&
           (has(result, "float") || has(result, "double"));
  });
}

std::string withSafeTableLookups(std::string_view assembly) {
  constexpr std::string_view lookup = " = getelementptr inbounds ", table = ", ptr addrspace(4) @";
  std::string result;
  std::size_t lookups = 0;
  bool readsBitsOfPi = false;
  for (const std::string_view original : linesOf(assembly)) {
    std::string line(original);
    const std::string_view name = has(line, table) ? original.substr(line.find(table) + table.size()) : "";
    if (line == "}") readsBitsOfPi = false;
    if (name.starts_with("PIBITS_TBL,")) readsBitsOfPi = true;
    if (readsBitsOfPi && has(line, "load <4 x i32>, ptr addrspace(4) "))
      line = line.substr(0, line.find(", align ")) + ", align 1";

    const std::size_t array = has(line, lookup) ? line.find(lookup) + lookup.size() : line.size();
    if (line[array] == '[' && (has(name, "_TBL") || has(name, "_EP")) && has(name, ", i64 0, i64 %") &&
        std::ranges::count(name, ',') == 2) {
      const std::size_t index = line.rfind('%');
      const std::size_t size = lastNumberIn(original.substr(array + 1, line.find(' ', array) - array - 1));
      result += fmt::format("  %inside.{} = call i64 @llvm.umin.i64(i64 {}, i64 {})\n", ++lookups,
                            line.substr(index), size - 1);
      line = fmt::format("{}%inside.{}", line.substr(0, index), lookups);
    }
    result += line + '\n';
  }
  return result;
}

}  // namespace adsm::opencl
