#include "apps/map/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "apps/map/print_isl.hpp"

namespace adsm::map {
namespace {

#define ADSM_MAP_ABI(...) constexpr const char* abi = #__VA_ARGS__;
#include "libadsm/map/abi.hpp"

constexpr const char* noPoints = "{1, 0}";

constexpr const char* hostSupport = R"(
static __inline__ void adsm_widen(adsmMapSpan* span, long first, long last) {
  int was_empty = span->first > span->last;
  if (was_empty || first < span->first) span->first = first;
  if (was_empty || last > span->last) span->last = last;
}
static __inline__ void adsm_add_term(double* sum, adsmMapSpan* span, double factor) {
  if (span->first > span->last) return;
  sum[factor < 0] += factor * span->first;
  sum[factor >= 0] += factor * span->last;
}
)";

std::string typeInC(const Type& type) {
  return type.kind == Type::Kind::boolean ? "_Bool" : type.spelling();
}

// Widens `target(index)` to hold each coordinate of the points.
void widen(const Set& points, const std::function<std::string(int)>& target, const Renaming& names,
           Code& code) {
  for (const Set& part : convexParts(points)) {
    const Set where = parametersOf(part);
    if (isEmpty(where) || countersOf(part) == 0) continue;
    code.open(fmt::format("if ({})", textOf(where, {}, names)));
    for (int index = 0; index < countersOf(part); ++index) {
      code.line(fmt::format("adsm_widen(&{}, {}, {});", target(index),
                            textOf(Affine(isl_set_dim_min(+part, index)), where, names),
                            textOf(Affine(isl_set_dim_max(+part, index)), where, names)));
    }
    code.close();
  }
}

class HostWriter {
 public:
  HostWriter(const Model& model, const Mapping& mapping, const std::vector<KernelText>& kernels)
      : model_(model), mapping_(mapping), kernels_(kernels), names_(model.names) {}

  HostText write(const std::vector<const Variable*>& counters, const std::string& name) {
    for (const Input& input : model_.inputs)
      pass((input.isParameter ? "long " : typeInC(input.type) + ' ') + input.name, input.hostText);
    listArrays();
    checkParameters();
    estimateWork();
    measureArrays();
    launch(name);
    for (const Variable* variable : counters) storeCounter(*variable);
    body_.line("return 1;");

    const std::string head = fmt::format("static int adsm_map_{}({})", name, join(parameters_));
    Code code;
    code.open(head);
    code.append(declarations_);
    code.append(body_);
    code.close();
    std::vector<std::string> conditions = model_.preconditions;
    conditions.push_back(fmt::format("adsm_map_{}({})", name, join(arguments_)));
    return {head + ";\n", code.text(),
            fmt::format(" {{ {}if ({}) {{ {}}} else {{ ", copiesIn_, join(conditions, " && "), copiesOut_),
            " } }"};
  }

 private:
  void pass(const std::string& parameter, const std::string& argument) {
    parameters_.push_back(parameter);
    arguments_.push_back(argument);
  }

  // A local variable is passed by way of a copy, so that it can still live in a register.
  std::string passAddress(const Variable& variable) {
    if (addresses_.contains(&variable)) return addresses_.at(&variable);
    std::string place = variable.hostText;
    if (!variable.escapes) {
      place = "adsm_copy" + std::to_string(addresses_.size());
      copiesIn_ += fmt::format("__typeof__({0}) {1} = {0}; ", variable.hostText, place);
      copiesOut_ += fmt::format("{} = {}; ", variable.hostText, place);
    }
    const std::string name = addresses_[&variable] = names_.take(variable.name + "_address");
    pass("void* " + name, "(void*)&" + place);
    return name;
  }

  Set elementsOf(int array) const {
    Set all;
    for (const Statement& statement : model_.statements) {
      for (const Access& access : statement.accesses) {
        if (access.array != array) continue;
        const Set elements =
            isl_set_project_out(isl_map_range(+relationOf(model_, statement, access)), isl_dim_set,
                                model_.arrays[array].rank(), access.field != nullptr ? 1 : 0);
        all = all.exists() ? all | isl_set_reset_tuple_id(+elements) : Set(isl_set_reset_tuple_id(+elements));
      }
    }
    return all;
  }

  long alignmentOf(int array) const {
    long alignment = model_.arrays[array].element.isNumber() ? model_.arrays[array].element.bytes : 1;
    for (const Statement& statement : model_.statements) {
      for (const Access& access : statement.accesses) {
        if (access.array == array && access.field != nullptr)
          alignment = std::max(alignment, access.field->type.bytes);
      }
    }
    return alignment;
  }

  void listArrays() {
    for (int index = 0; index < std::ssize(model_.arrays); ++index) {
      const Array& array = model_.arrays[index];
      if (array.storage == Array::Storage::thread || !elementsOf(index).exists()) continue;
      std::string host = "0", flags = "adsmMapTemporary";
      if (array.storage == Array::Storage::program) {
        flags = array.rank() == 0 ? "adsmMapWritten | adsmMapScalar"
                : array.isWritten ? "adsmMapWritten"
                                  : "0";
        host = array.rank() == 0 ? passAddress(*array.variable) : array.name;
        if (array.rank() != 0) pass("void* " + array.name, "(void*)" + array.variable->hostText);
      }
      slots_[index] = {static_cast<int>(entries_.size()), axisCount_};
      entries_.push_back(fmt::format("{}, {}, {}, {}, {}, adsm_axes + {}", host, array.element.bytes,
                                     alignmentOf(index), flags, array.rank(), axisCount_));
      axisCount_ += array.rank();
    }
    const auto keepApart = [&](const Variable& variable, const char* flags) {
      if (!addresses_.contains(&variable))
        entries_.push_back(
            fmt::format("{}, {}, 1, {}, 0, 0", passAddress(variable), variable.type.bytes, flags));
    };
    for (const Variable* variable : model_.watched) keepApart(*variable, "adsmMapHostOnly");
    for (const Loop& loop : model_.loops) {
      if (loop.counter->escapes) keepApart(*loop.counter, "adsmMapHostOnly | adsmMapWritten");
    }
  }

  void checkParameters() {
    for (const Input& input : model_.inputs) {
      if (!input.isParameter || input.type.bytes != sizeof(long)) continue;
      const auto [least, most] = rangeOf(input.type, largestIndex);
      body_.line(fmt::format("if ({0} < {1} || {0} > {2}) return 0;", input.name, literalFor(least),
                             literalFor(most)));
    }
    const Set context = contextOf(model_), invalid = model_.invalid & context;
    if (!isEmpty(invalid))
      body_.line(
          fmt::format("if ({}) return 0; /* an index would wrap around */", textOf(invalid, context, {})));

    std::set<std::string> seen;
    for (const RangeCheck& check : model_.rangeChecks) {
      Code code;
      code.open({});
      code.line("double adsm_sum[2] = {0, 0};");
      for (const auto& [factors, values] : check.terms) {
        code.open({});
        code.line(fmt::format("adsmMapSpan adsm_term = {};", noPoints));
        widen(values, [](int) { return "adsm_term"; }, {}, code);
        code.line(fmt::format("adsm_add_term(adsm_sum, &adsm_term, 1.0{}{});", factors.empty() ? "" : " * ",
                              join(factors, " * ")));
        code.close();
      }
      code.line(fmt::format("if (adsm_sum[0] < {} || adsm_sum[1] > {}) return 0;", literalFor(check.least),
                            literalFor(check.most)));
      code.close();
      if (seen.insert(code.text()).second) body_.append(code);
    }
  }

  void estimateWork() {
    declarations_.line(fmt::format("adsmMapSpan adsm_steps[] = {{{}}};",
                                   join(std::vector<std::string>(model_.loops.size(), "{0, 0}"))));
    declarations_.line(fmt::format("adsmMapLoad adsm_loads[{}] = {{{{0}}}};", kernels_.size()));
    std::map<const Loop*, std::string> steps;
    for (const Loop& loop : model_.loops) {
      const std::string span = fmt::format("adsm_steps[{}]", steps.size());
      steps[&loop] = span;
      widen(loop.steps, [&](int) -> const std::string& { return span; }, {}, body_);
    }
    std::vector<std::string> loads;
    for (const Kernel& kernel : mapping_.kernels) {
      std::vector<std::string> terms;
      std::set<std::vector<int>> counted;  // the parts of a statement that was cut count once
      for (const Kernel::Part& part : kernel.parts) {
        if (!counted.insert(part.statement->position).second) continue;
        std::string& term = terms.emplace_back(fmt::format("{}.0", weightOf(*part.statement)));
        for (int level = 0; level < part.statement->depth(); ++level) {
          if (!isPinned(*part.statement, level))
            term += fmt::format(" * ({}.last + 1)", steps.at(part.statement->loops[level]));
        }
      }
      loads.push_back(fmt::format("adsm_loads[{}].work", loads.size()));
      body_.line(fmt::format("{} = {};", loads.back(), join(terms, " + ")));
    }
    body_.line(
        fmt::format("if ({} < __atomic_load_n(&adsm_module.leastWork, 0)) return 0;", join(loads, " + ")));
  }

  void measureArrays() {
    declarations_.line(fmt::format("adsmMapAxis adsm_axes[{}];", std::max(axisCount_, 1)));
    declarations_.line(fmt::format("adsmMapArray adsm_arrays[{}];", entries_.size()));
    for (const auto& [index, slot] : slots_) {
      const Array& array = model_.arrays[index];
      for (int axis = 0; axis < array.rank(); ++axis) {
        std::vector<std::string> factors = {"1"};
        if (array.storage == Array::Storage::program) {
          factors = array.strides[axis].factors;
          factors.insert(factors.begin(), std::to_string(array.strides[axis].constant) + "UL");
        }
        body_.line(fmt::format("adsm_axes[{}] = __extension__ (adsmMapAxis){{{}, {}}};",
                               slot.firstAxis + axis, noPoints, join(factors, " * ")));
      }
      const int first = slot.firstAxis;
      widen(
          elementsOf(index), [&](int axis) { return fmt::format("adsm_axes[{}].used", first + axis); }, {},
          body_);
    }
    for (std::size_t index = 0; index < entries_.size(); ++index)
      body_.line(
          fmt::format("adsm_arrays[{}] = __extension__ (adsmMapArray){{{}}};", index, entries_[index]));
  }

  void launchOne(std::size_t index, const std::vector<std::string>& hostValues) {
    const Kernel& kernel = mapping_.kernels[index];
    const KernelText& text = kernels_[index];
    std::vector<std::string> spans(3, "{0, 0}"), arguments;
    Renaming names;
    body_.open({});
    for (int axis = 0; axis < kernel.axes(); ++axis) {
      spans[axis] = noPoints;
      arguments.push_back(fmt::format("&adsm_points[{}].first", axis));
    }
    const std::vector<std::string> ids = numbered("#h", kernel.hostLoops());
    for (std::size_t loop = 0; loop < ids.size(); ++loop) {
      body_.line(fmt::format("long {} = {};", names[ids[loop]] = "adsm_at" + std::to_string(loop),
                             hostValues[loop]));
      arguments.push_back('&' + names[ids[loop]]);
    }
    for (const Input* input : text.inputs) arguments.push_back('&' + input->name);
    for (const int array : text.arrays) {
      const Slot& slot = slots_.at(array);
      arguments.push_back(fmt::format("&adsm_arrays[{}].shared", slot.entry));
      for (int axis = 0; model_.arrays[array].storage == Array::Storage::temporary &&
                         axis + 1 < model_.arrays[array].rank();
           ++axis)
        arguments.push_back(fmt::format("&adsm_axes[{}].stride", slot.firstAxis + axis));
    }
    body_.line(fmt::format("adsmMapSpan adsm_points[] = {{{}}};", join(spans)));
    body_.line(fmt::format("void* adsm_arguments[] = {{{}}};", arguments.empty() ? "0" : join(arguments)));

    Set points;
    for (const Kernel::Part& part : kernel.parts) {
      Set instances = part.statement->domain;
      for (std::size_t loop = 0; loop < ids.size(); ++loop)
        instances = instances & equal(part.host[loop], parameter(part.statement->depth(), ids[loop]));
      const Set own = isl_map_range(+relation(instances, part.axes));
      points = points.exists() ? points | own : own;
    }
    widen(points, [](int axis) { return fmt::format("adsm_points[{}]", axis); }, names, body_);
    const std::string exists =
        kernel.axes() == 0 ? '(' + textOf(parametersOf(points), {}, names) + ") && " : "";
    body_.line(fmt::format("if ({}!adsmMapLaunch(&adsm_region, {}, adsm_points, adsm_arguments)) return 0;",
                           exists, index));
    body_.close();
  }

  void launch(const std::string& name) {
    std::vector<std::string> table;
    table.reserve(kernels_.size());
    for (const KernelText& text : kernels_) {
      std::vector<std::string> variants;
      variants.reserve(text.variants.size());
      for (const auto& [own, block, tile] : text.variants) {
        variants.push_back(fmt::format("{{\"{}\", {{{}, {}, {}}}, {{{}, {}, {}}}}}", own, block[0], block[1],
                                       block[2], tile[0], tile[1], tile[2]));
      }
      table.push_back("\n    {" + join(variants) + '}');
    }
    declarations_.line(fmt::format("static adsmMapKernel adsm_kernels[] = {{{}}};", join(table, ",")));
    declarations_.line("adsmMapRegion adsm_region;");
    body_.line(
        fmt::format("adsm_region = __extension__ (adsmMapRegion){{\"{}\", &adsm_module, {}, adsm_kernels, "
                    "adsm_loads, {}, adsm_arrays}};",
                    name, kernels_.size(), entries_.size()));
    const auto indexOf = [](const std::string& kernel) { return std::stoul(kernel.substr(1)); };
    const LoopPrinter printer{
        [&](const std::string& kernel, const std::vector<std::string>& values) {
          launchOne(indexOf(kernel), values);
        },
        [&](const std::string& kernel, int loop) { return kernels_[indexOf(kernel)].hostLoops[loop]; },
        false};
    body_.open("while (adsmMapNextPass(&adsm_region))");
    printer.print(loopsFor(mapping_.launches, {}), {}, names_, body_);
    body_.close();
    body_.line("if (!adsm_region.ran) return 0;");
  }

  // The value that the last loop to run left in it.
  void storeCounter(const Variable& variable) {
    const int length = sourceOrderLength(model_);
    Set all;
    for (const Loop& loop : model_.loops) {
      if (loop.counter != &variable) continue;
      Statement end{.position = loop.position};
      for (const Loop& outer : model_.loops) {
        if (outer.position.size() < loop.position.size() &&
            std::equal(outer.position.begin(), outer.position.end(), loop.position.begin()))
          end.loops.push_back(&outer);
      }
      std::vector<Affine> order = sourceOrder(end, length);
      for (Affine& entry : order) entry = withCounters(entry, end.depth() + 1);
      order.push_back(counter(end.depth() + 1, end.depth()));
      const Set own = isl_map_range(+relation(loop.exits, order));
      all = all.exists() ? all | own : own;
    }
    const Set last = isl_set_project_out(isl_set_lexmax(+all), isl_dim_set, 0, length);
    const Set known = contextOf(model_) - model_.invalid, where = parametersOf(last);
    body_.line(fmt::format("if ({}) *({}*){} = {};", textOf(where, known, {}), typeInC(variable.type),
                           passAddress(variable),
                           textOf(Affine(isl_set_dim_max(+last, 0)), where & known, {})));
  }

  struct Slot {
    int entry = 0, firstAxis = 0;
  };

  const Model& model_;
  const Mapping& mapping_;
  const std::vector<KernelText>& kernels_;
  Names names_;
  std::vector<std::string> parameters_, arguments_, entries_;
  std::string copiesIn_, copiesOut_;
  std::map<const Variable*, std::string> addresses_;
  std::map<int, Slot> slots_;  // by the model's arrays
  int axisCount_ = 0;
  Code declarations_, body_;
};

}  // namespace

HostText writeHost(const Model& model, const Mapping& mapping, const std::vector<KernelText>& kernels,
                   const std::vector<const Variable*>& counters, const std::string& name) {
  return HostWriter(model, mapping, kernels).write(counters, name);
}

std::string hostPrelude() {
  return std::string(abi) + '\n' + helperFunctions("static __inline__") + hostSupport;
}

std::string hostModule(const std::string& file, const std::string& ptx) {
  return fmt::format("static adsmMapModule adsm_module = {{{},\n{}}};\n", stringLiteral(file),
                     stringLiteral(ptx));
}

std::string stringLiteral(const std::string& text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    if (letter == '\n') {
      literal += "\\n\"\n\"";
    } else if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\' || letter == '?') {
      literal += fmt::format("\\{:03o}", letter);
    } else {
      literal += static_cast<char>(letter);
    }
  }
  return literal + '"';
}

}  // namespace adsm::map
