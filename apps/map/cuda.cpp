#include "apps/map/cuda.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "apps/map/tiles.hpp"

namespace adsm::map {
namespace {

constexpr const char* reductionSupport = R"(
namespace adsm {

struct Add { template <class T> __device__ static T of(T a, T b) { return a + b; } };
struct Multiply { template <class T> __device__ static T of(T a, T b) { return a * b; } };
struct And { template <class T> __device__ static T of(T a, T b) { return a & b; } };
struct Or { template <class T> __device__ static T of(T a, T b) { return a | b; } };
struct Xor { template <class T> __device__ static T of(T a, T b) { return a ^ b; } };
struct Min { template <class T> __device__ static T of(T a, T b) { return b < a ? b : a; } };
struct Max { template <class T> __device__ static T of(T a, T b) { return b > a ? b : a; } };

// Where CUDA has no atomic instruction.
template <class Operation, class Bits, class T>
__device__ void exchangeInto(T* target, T value) {
  for (Bits seen = *(Bits*)target, expected = ~seen; seen != expected;) {
    expected = seen;
    union { Bits bits; T number; } both = {seen};
    both.number = Operation::of(both.number, value);
    seen = atomicCAS((Bits*)target, expected, both.bits);
  }
}

// The result is thread 0's. A thread block is whole warps.
template <class Operation, class T>
__device__ bool reduceInBlock(T& value) {
  __shared__ T ofWarps[32];
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  for (int distance = 16; distance > 0; distance /= 2)
    value = Operation::of(value, __shfl_down_sync(~0U, value, distance));
  __syncthreads();
  if (thread % 32 == 0) ofWarps[thread / 32] = value;
  __syncthreads();
  if (thread != 0) return false;
  for (unsigned warp = 1; warp < blockDim.x * blockDim.y * blockDim.z / 32; ++warp)
    value = Operation::of(value, ofWarps[warp]);
  return true;
}

}  // namespace adsm
)";

std::string identityOf(const std::string& operation, const Type& type) {
  const bool isMin = operation == "Min";
  if (!isMin && operation != "Max") return operation == "Multiply" ? "1" : operation == "And" ? "-1" : "0";
  if (type.kind == Type::Kind::floating) return isMin ? "__builtin_huge_val()" : "-__builtin_huge_val()";
  if (!type.isSigned) return isMin ? "-1" : "0";
  return fmt::format("{}_{}", type.bytes == sizeof(long) ? "LONG" : "INT", isMin ? "MAX" : "MIN");
}

std::string combination(const std::string& operation, const Type& type, const std::string& target,
                        const std::string& value) {
  const bool isWide = type.bytes == sizeof(long), isFloat = type.kind == Type::Kind::floating;
  const char* bits = isWide ? "unsigned long long" : "unsigned";
  const bool keepsSign = operation == "Min" || operation == "Max";
  if (operation == "Multiply" || (isFloat && keepsSign))
    return fmt::format("adsm::exchangeInto<adsm::{}, {}>(&{}, {})", operation, bits, target, value);
  if (isFloat || !isWide) return fmt::format("atomic{}(&{}, {})", operation, target, value);
  return fmt::format("atomic{0}(({1}*)&{2}, ({1}){3})", operation,
                     keepsSign && type.isSigned ? "long long" : bits, target, value);
}

// Each thread accumulates on its own, each thread block combines those, and one atomic adds that to the
// element.
void writeReductions(ThreadCode& thread, Code& before, Code& after) {
  for (const auto& [array, operation] : thread.kernel.reductions) {
    const std::string name = thread.names.take(thread.model.arrays[array].name + "_part");
    const Access* first = nullptr;
    Set element;
    for (const Kernel::Part& part : thread.kernel.parts) {
      for (const Access& access : part.statement->accesses) {
        if (access.array != array) continue;
        first = &access;
        thread.replaced[&access] = name;
        const Set own = thread.elementsOf(thread.instancesOf(part), *part.statement, access);
        element = element.exists() ? element | own : own;
      }
    }
    for (const std::string& id : thread.axisIds) element = withoutParameter(element, id);
    const Type& type = first->field != nullptr ? first->field->type : thread.model.arrays[array].element;
    const std::string exists = textOf(parametersOf(element), thread.known, thread.renaming);
    before.line(fmt::format("{} {} = {};", type.spelling(), name, identityOf(operation, type)));
    after.line(fmt::format(
        "if (adsm::reduceInBlock<adsm::{}>({}){}) {};", operation, name,
        exists == "1" ? "" : " && (" + exists + ')',
        combination(operation, type, thread.element(*first, thread.coordinatesOf(element)), name)));
  }
}

Code writePlain(ThreadCode thread) {
  Code code, ending;
  std::vector<const Kernel::Part*> parts;
  parts.reserve(thread.kernel.parts.size());
  for (const Kernel::Part& part : thread.kernel.parts) parts.push_back(&part);
  for (int axis = 0; axis < thread.kernel.axes(); ++axis) {
    code.line(fmt::format("const long {0} = {1} + (long)blockIdx.{2} * blockDim.{2} + threadIdx.{2};",
                          thread.axisName(axis), thread.firstName(axis), "xyz"[axis]));
  }
  thread.declareVariables({}, code);
  writeReductions(thread, code, ending);
  thread.printLoops(parts, code);
  code.append(ending);
  return code;
}

// Only the members that the kernel uses, each at its offset.
std::string recordFor(const Model& model, const Kernel& kernel, int array, const std::string& name) {
  std::map<long, const Node*> fields;
  for (const Kernel::Part& part : kernel.parts) {
    for (const Access& access : part.statement->accesses) {
      if (access.array == array) fields[access.field->value] = access.field;
    }
  }
  const long size = model.arrays[array].element.bytes;
  std::string members;
  long end = 0;
  const auto skipTo = [&](long offset) {
    members += offset > end ? fmt::format(" char adsm_gap{}[{}];", end, offset - end) : "";
  };
  for (const auto& [offset, field] : fields) {
    if (offset < end || offset % field->type.bytes != 0 || size % field->type.bytes != 0)
      refuse(*field, "uses a packed struct");
    skipTo(offset);
    members += fmt::format(" {} {};", field->type.spelling(), memberName(*field));
    end = offset + field->type.bytes;
  }
  skipTo(size);
  return fmt::format("struct {} {{{} }};\n", name, members);
}

std::string describe(const ThreadCode& thread, const std::vector<TiledBody>& tiled, const KernelText& text) {
  std::vector<std::string> axes, facts;
  for (int axis = thread.kernel.axes() - 1; axis >= 0; --axis) axes.push_back(thread.axisName(axis));
  if (!text.hostLoops.empty()) facts.push_back(join(text.hostLoops) + " on the host");
  facts.push_back(axes.empty() ? "one thread" : join(axes) + " on threads");
  if (!tiled.empty())
    facts.push_back("tiles of " + join({tiled[0].tiledArrays.begin(), tiled[0].tiledArrays.end()}) +
                    " in shared memory");
  for (const auto& [array, operation] : thread.kernel.reductions)
    facts.push_back("a reduction into " + thread.model.arrays[array].variable->hostText);
  return join(facts, "; ");
}

std::string wrapped(const std::string& head, const std::vector<std::string>& parameters) {
  constexpr std::size_t width = 110;
  std::string text = head + '(';
  for (const std::string& parameter : parameters) {
    const bool fits = text.size() - text.rfind('\n') + parameter.size() < width - 4;
    text += (&parameter == parameters.data() ? "" : ",") +
            std::string(!fits                 ? "\n    "
                        : text.ends_with('(') ? ""
                                              : " ") +
            parameter;
  }
  return text + ')';
}

}  // namespace

KernelText writeKernel(const Model& model, const Kernel& kernel, const std::string& name,
                       const Arithmetic& arithmetic) {
  const ThreadCode thread(model, kernel, arithmetic);
  const std::vector<TiledBody> tiled = writeTiled(thread);
  std::vector<TiledBody> bodies = tiled;
  if (tiled.empty()) {
    const int threads = kernel.axes() == 0 ? 1 : 0;
    bodies.push_back({writePlain(thread), {threads, threads, threads}, {threads, threads, threads}});
  }
  const Code& body = bodies[0].code;
  KernelText text;

  std::vector<std::string> parameters;
  parameters.reserve(kernel.axes());
  for (int axis = 0; axis < kernel.axes(); ++axis) parameters.push_back("long " + thread.firstName(axis));
  for (int loop = 0; loop < kernel.hostLoops(); ++loop)
    parameters.push_back("long " + text.hostLoops.emplace_back(thread.hostName(loop)));
  for (const Input& input : model.inputs) {
    if (!body.mentions(input.name)) continue;
    text.inputs.push_back(&input);
    parameters.push_back((input.isParameter ? "long" : input.type.spelling()) + ' ' + input.name);
  }
  std::string records;
  for (int index = 0; index < std::ssize(model.arrays); ++index) {
    const Array& array = model.arrays[index];
    if (array.storage == Array::Storage::thread || !body.mentions(array.name)) continue;
    const bool isWritten = std::ranges::any_of(kernel.parts, [&](const Kernel::Part& part) {
      return std::ranges::any_of(part.statement->accesses, [&](const Access& access) {
        return access.array == index && access.writes;
      });
    });
    const std::string type =
        array.element.isNumber() ? array.element.spelling() : fmt::format("adsm_{}_{}", name, array.name);
    if (!array.element.isNumber()) records += recordFor(model, kernel, index, type);
    text.arrays.push_back(index);
    parameters.push_back(fmt::format("{}{}* __restrict__ {}", isWritten ? "" : "const ", type, array.name));
    for (int axis = 0; array.storage == Array::Storage::temporary && axis + 1 < array.rank(); ++axis)
      parameters.push_back("long " + strideName(array, axis));
  }

  text.description = describe(thread, tiled, text);
  Code code;
  for (const auto& [statements, block, tile, tiledArrays] : bodies) {
    const bool isSecond = !text.variants.empty();
    text.variants.push_back({isSecond ? name + "_small" : name, block, tile});
    const std::string bounds =
        tiled.empty() ? "" : fmt::format("__launch_bounds__({}) ", block[0] * block[1]);
    code.line(isSecond ? "\n// The same with smaller tiles" : "// " + text.description);
    code.open(wrapped(fmt::format("extern \"C\" __global__ void {}{}", bounds, text.variants.back().name),
                      parameters));
    code.append(statements);
    code.close();
  }
  text.definition = records + code.text();
  return text;
}

std::string writeCallee(const Model& model, const Function& function, const Arithmetic& arithmetic) {
  Names taken;
  std::map<const Variable*, std::string> names;
  const auto declare = [&](const Variable* variable) {
    return variable->type.spelling() + ' ' + (names[variable] = taken.take(variable->name));
  };
  std::vector<std::string> parameters(function.parameters.size());
  std::ranges::transform(function.parameters, parameters.begin(), declare);
  Code code;
  code.line("namespace program {");
  code.open(
      wrapped(fmt::format("static __device__ {} {}", function.result.spelling(), Names().take(function.name)),
              parameters));
  function.body.forEach([&](const Node& node) {
    if (node.kind == Node::Kind::declaration) code.line(declare(node.variable) + ';');
  });
  const SourcePrinter printer{[&](const Node& node) { return names.at(node.variable); },
                              [&](const Node& call) { return calleeName(model, call.text); }, false,
                              arithmetic.wraps};
  printer.statement(function.body, code);
  code.close();
  code.line("}  // namespace program");
  return code.text();
}

std::string cudaPrelude(const std::string& kernels) {
  return "// Written by adsm map.\n\n" + helperFunctions("__device__ inline") +
         (kernels.find("adsm::") != std::string::npos ? reductionSupport : "");
}

}  // namespace adsm::map
