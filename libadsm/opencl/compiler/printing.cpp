// Each call of printf becomes a call of a function made for it, which packs the values and calls vprintf.
#include <fmt/format.h>

#include <charconv>
#include <map>
#include <optional>

#include "libadsm/opencl/compiler/assembly.hpp"
#include "libadsm/opencl/compiler/options.hpp"

namespace adsm::opencl {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view callOfPrintf = "(ptr addrspace(4), ...) @printf";
constexpr std::size_t mostValues = 32;  // that CUDA prints in one call

[[noreturn]] void refuse(const std::string& why) {
  throw BuildFailure{BuildFailure::Cause::code, "error: printf: " + why + "\n"};
}

// Of an operand such as "<4 x float> noundef %7".
std::string_view typeOf(std::string_view operand) {
  if (operand.starts_with('<')) return operand.substr(0, operand.find('>') + 1);
  return operand.substr(0, operand.starts_with("ptr addrspace") ? operand.find(')') + 1 : operand.find(' '));
}

unsigned numberAt(std::string_view text) {
  unsigned number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// The function that stands for one call. Its parameters are %a0, the format, then %a1 and so on.
class Printer {
 public:
  Printer(std::string name, const std::vector<std::string_view>& operands) : name_(std::move(name)) {
    for (const std::string_view operand : operands) types_.push_back(typeOf(operand));
  }

  void printKnown(std::string_view format) {
    while (!format.empty()) {
      const std::size_t end = format[0] == '%' ? format.find_first_of("%diouxXfFeEgGaAcsp", 1) : none;
      if (end != none && format[end] != '%') {
        convert(format.substr(0, end + 1));
      } else {
        format_ += format.substr(0, end == none ? 1 : end + 1);
      }
      format.remove_prefix(end == none ? 1 : end + 1);
    }
    flush();
  }

  // A choice between formats. CUDA's rules for them are OpenCL's, as long as no vector is printed.
  void printUnknown() {
    for (std::size_t index = 1; index < types_.size(); ++index) {
      if (types_[index].starts_with('<')) refuse("a format that prints a vector must be a string literal");
      add(types_[index], fmt::format("%a{}", index), 64, true);
    }
    callVprintf("%a0");
  }

  std::string text() const {
    std::vector<std::string> parameters;
    parameters.reserve(types_.size());
    for (const std::string_view type : types_)
      parameters.push_back(fmt::format("{} %a{}", type, parameters.size()));
    return fmt::format("{}define internal i32 @{}({}) alwaysinline {{\n{}  ret i32 0\n}}\n", constants_,
                       name_, fmt::join(parameters, ", "), body_);
  }

 private:
  struct Value {
    std::string type, name;
  };

  std::string emit(const std::string& expression) {
    std::string name = fmt::format("%v{}", temporaries_++);
    body_ += fmt::format("  {} = {}\n", name, expression);
    return name;
  }

  // As C passes it to a function with a variable number of arguments. An integer is first cut to `bits`.
  void add(std::string_view type, std::string value, unsigned bits, bool isSigned) {
    const auto cast = [&](std::string_view operation, std::string_view to) {
      value = emit(fmt::format("{} {} {} to {}", operation, type, value, to));
      type = to;
    };
    if (type == "float" || type == "half") {
      cast("fpext", "double");
    } else if (type.starts_with("ptr addrspace")) {
      cast("addrspacecast", "ptr");
    } else if (type.starts_with('i')) {
      if (bits < 32 && bits < numberAt(type.substr(1))) cast("trunc", bits == 8 ? "i8" : "i16");
      if (numberAt(type.substr(1)) < 32) cast(isSigned ? "sext" : "zext", "i32");
    }
    values_.push_back({std::string(type), std::move(value)});
  }

  std::size_t takeOperand(std::string_view specifier) {
    if (next_ == types_.size()) refuse(fmt::format("there is no argument for {}", specifier));
    return next_++;
  }

  void convert(std::string_view specifier) {
    const char conversion = specifier.back();
    const std::string_view head =
        specifier.substr(0, std::min(specifier.find_first_of("vhlzjt"), specifier.size() - 1));
    const std::string_view size = specifier.substr(head.size());
    const unsigned bits = size.find("hh") != none                             ? 8
                          : size.find('h') != none && size.find("hl") == none ? 16
                                                                              : 64;
    if (values_.size() + 3 > mostValues) flush();
    for (const char symbol : head) {
      if (symbol == '*') add("i32", fmt::format("%a{}", takeOperand(specifier)), 64, true);
    }
    const std::size_t operand = takeOperand(specifier);
    const std::string_view type = types_[operand];
    const bool isVector = type.starts_with('<');
    const unsigned count = isVector ? numberAt(type.substr(1)) : 1;
    if (isVector ? !size.starts_with('v') || numberAt(size.substr(1)) > count : size.starts_with('v'))
      refuse(fmt::format("{} does not match the type of its argument", specifier));
    const std::string_view element =
        isVector ? type.substr(type.rfind(' ') + 1, type.size() - type.rfind(' ') - 2) : type;
    // %s follows its argument, so that must be a pointer.
    if (conversion == 's' && !element.starts_with("ptr")) refuse("%s needs a string");

    for (unsigned index = 0; index < (isVector ? numberAt(size.substr(1)) : 1); ++index) {
      if (values_.size() == mostValues) flush();
      std::string value = fmt::format("%a{}", operand);
      if (isVector) value = emit(fmt::format("extractelement {} {}, i32 {}", type, value, index));
      add(element, value, bits, conversion == 'd' || conversion == 'i');
      const bool isLong = values_.back().type == "i64" && conversion != 'c' && conversion != 'p';
      format_ += fmt::format("{}{}{}{}", index == 0 ? "" : ",", head, isLong ? "ll" : "", conversion);
    }
  }

  void flush() {
    const std::string constant = fmt::format("@.str.{}.{}", name_, temporaries_++);
    constants_ +=
        fmt::format("{} = private addrspace(4) constant [{} x i8] c\"", constant, format_.size() + 1);
    for (const unsigned char code : std::exchange(format_, {})) constants_ += fmt::format("\\{:02X}", code);
    constants_ += "\\00\"\n";
    callVprintf(constant);
  }

  void callVprintf(const std::string& format) {
    std::vector<std::string_view> types;
    types.reserve(values_.size());
    for (const Value& value : values_) types.emplace_back(value.type);
    const std::string record = fmt::format("{{{}}}", fmt::join(types, ", "));
    const std::string buffer = values_.empty() ? "null" : emit(fmt::format("alloca {}, align 8", record));
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const std::string field =
          emit(fmt::format("getelementptr {}, ptr {}, i32 0, i32 {}", record, buffer, index));
      body_ += fmt::format("  store {} {}, ptr {}\n", values_[index].type, values_[index].name, field);
    }
    const std::string generic = emit(fmt::format("addrspacecast ptr addrspace(4) {} to ptr", format));
    emit(fmt::format("call i32 @vprintf(ptr {}, ptr {})", generic, buffer));
    values_.clear();
  }

  std::string name_;
  std::vector<std::string_view> types_;
  std::size_t next_ = 1, temporaries_ = 0;
  std::string constants_, body_;
  std::string format_;  // this and the values are what the next call of vprintf prints
  std::vector<Value> values_;
};

}  // namespace

bool callsPrintf(std::string_view assembly) {
  return assembly.find(callOfPrintf) != none;
}

std::string withCudaPrintf(std::string_view assembly) {
  std::map<std::string_view, std::string> strings;
  std::string result, added = "declare i32 @vprintf(ptr, ptr)\n";
  std::size_t calls = 0;
  for (const std::string_view line : linesOf(assembly)) {
    if (const std::size_t text = line.find(" x i8] c\""); line.starts_with('@') && text != none)
      strings[line.substr(0, line.find(' '))] = stringIn(line.substr(text));
    const std::size_t place = line.starts_with(' ') ? line.find(callOfPrintf) : none;
    if (place == none) {
      result += fmt::format("{}\n", line);
      continue;
    }
    const std::string_view list = line.substr(place + callOfPrintf.size());
    const std::vector<std::string_view> operands = itemsOf(list);
    const std::string name = fmt::format("print.{}", calls++);
    Printer printer(name, operands);
    const auto format = strings.find(operands.at(0).substr(operands.at(0).rfind(' ') + 1));
    if (format != strings.end()) {
      printer.printKnown(std::string_view(format->second).substr(0, format->second.find('\0')));
    } else {
      printer.printUnknown();
    }
    added += printer.text();
    result += fmt::format("{}@{}{}\n", line.substr(0, place), name, list);
  }
  return result + added;
}

}  // namespace adsm::opencl
