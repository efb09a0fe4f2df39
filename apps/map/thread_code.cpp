#include "apps/map/thread_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace adsm::map {
namespace {

// The source's name, if some statement has just that counter there.
std::string nameFor(const Kernel& kernel, std::vector<Affine> Kernel::Part::* functions, int index,
                    const char* otherwise) {
  const Kernel::Part& deepest = *std::ranges::max_element(
      kernel.parts, {}, [](const Kernel::Part& part) { return part.statement->depth(); });
  const Affine& function = (deepest.*functions)[index];
  const int own = counterBehind(function);
  const bool isPlain =
      own >= 0 && holds(isl_pw_aff_is_equal(function, counter(deepest.statement->depth(), own)));
  return isPlain ? deepest.statement->loops[own]->counter->name : otherwise;
}

std::string converted(const std::string& text, const Type& type) {
  if (type.bytes == sizeof(long) && type.isSigned)
    return text.find_first_of(" -") == std::string::npos && std::isalpha(text[0]) != 0
               ? text
               : "(long)(" + text + ')';
  return fmt::format(fmt::runtime(text.find(' ') == std::string::npos ? "({}){}" : "({})({})"),
                     type.spelling(), text);
}

}  // namespace

std::string strideName(const Array& temporary, int axis) {
  return fmt::format("adsm_{}_stride{}", temporary.name, axis);
}

std::string memberName(const Node& field) {
  return Names().take(field.text);
}

std::string calleeName(const Model& model, const std::string& function) {
  return std::ranges::count(model.callees, function, &Function::name) != 0
             ? "program::" + Names().take(function)
             : libraryFunction(function);
}

Set withoutParameter(const Set& set, const std::string& id) {
  return isl_set_coalesce(isl_set_project_out_param_id(+set, +idOf(id)));
}

ThreadCode::ThreadCode(const Model& model, const Kernel& kernel, const Arithmetic& arithmetic)
    : model(model),
      kernel(kernel),
      hostIds(numbered("#h", kernel.hostLoops())),
      axisIds(numbered("#t", kernel.axes())),
      names(model.names),
      arithmetic_(arithmetic) {
  for (int loop = 0; loop < kernel.hostLoops(); ++loop)
    renaming[hostIds[loop]] = names.take(nameFor(kernel, &Kernel::Part::host, loop, "wave"));
  for (int axis = 0; axis < kernel.axes(); ++axis) {
    renaming[axisIds[axis]] =
        names.take(nameFor(kernel, &Kernel::Part::axes, axis, std::array{"x", "y", "z"}[axis]));
    renaming["first" + axisIds[axis]] = names.take("first_" + axisName(axis));
  }
  const Set launches = bindCounters(isl_set_from_union_set(isl_union_map_range(+kernel.launchOf())), hostIds);
  known = isl_set_from_basic_set(
      isl_set_plain_unshifted_simple_hull(isl_set_remove_divs(isl_set_coalesce(+launches))));
}

Set ThreadCode::instancesOf(const Kernel::Part& part) const {
  Set instances = part.statement->domain;
  const int depth = part.statement->depth();
  for (int loop = 0; loop < kernel.hostLoops(); ++loop)
    instances = instances & equal(part.host[loop], parameter(depth, hostIds[loop]));
  for (int axis = 0; axis < kernel.axes(); ++axis)
    instances = instances & equal(part.axes[axis], parameter(depth, axisIds[axis]));
  return instances;
}

Set ThreadCode::elementsOf(const Set& instances, const Statement& statement, const Access& access) const {
  return isl_set_coalesce(isl_set_apply(isl_set_set_tuple_name(+instances, statement.name.c_str()),
                                        +relationOf(model, statement, access)));
}

void ThreadCode::declareVariables(const std::string& extents, Code& code) const {
  std::set<int> used;
  for (const Kernel::Part& part : kernel.parts) {
    for (const Access& access : part.statement->accesses) used.insert(access.array);
  }
  for (const int index : used) {
    const Array& array = model.arrays[index];
    if (array.storage != Array::Storage::thread) continue;
    code.line(fmt::format("{} {}{};", array.element.spelling(), array.name,
                          array.strides.empty()
                              ? extents
                              : fmt::format("[{}]", array.variable->type.bytes / array.element.bytes)));
  }
}

void ThreadCode::printLoops(const std::vector<const Kernel::Part*>& parts, Code& code) const {
  UnionMap order = noRelations();
  std::map<std::string, const Statement*> statements;
  for (const Kernel::Part* part : parts) {
    const Statement& statement = *(statements[part->statement->name] = part->statement);
    order = order | unionOf(relation(instancesOf(*part), sourceOrder(statement, sourceOrderLength(model)),
                                     statement.name));
  }
  const LoopPrinter printer{
      [&](const std::string& name, const std::vector<std::string>& values) {
        printInstance(*statements.at(name), values, code);
      },
      [&](const std::string& name, int index) { return statements.at(name)->loops[index]->counter->name; }};
  printer.print(loopsFor(order, known), renaming, names, code);
}

void ThreadCode::printInstance(const Statement& statement, const std::vector<std::string>& counters,
                               Code& code) const {
  SourcePrinter printer{.callee = [&](const Node& call) { return calleeName(model, call.text); },
                        .wraps = arithmetic_.wraps};
  const auto renamingFor = [&](const Access& access) {
    Renaming all;
    for (const std::string& value : counters) all.emplace("#i" + std::to_string(all.size()), value);
    for (const Variable* inner : access.innerCounters)
      all.emplace("#i" + std::to_string(all.size()),
                  "(long)" + printer.place({.kind = Node::Kind::variable, .variable = inner}));
    return all;
  };
  const auto textFor = [&](const Access& access) {
    if (replaced.contains(&access)) return replaced.at(&access);
    const std::vector<std::string> ids = numbered("#i", countersOf(access.where));
    std::vector<std::string> subscripts;
    for (const Affine& subscript : access.subscripts) {
      const bool isPiecewise = sizeOf(isl_pw_aff_n_piece(subscript)) > 1;
      subscripts.push_back(textOf(bindCounters(subscript, ids),
                                  isPiecewise ? bindCounters(access.where, ids) : Set(),
                                  renamingFor(access)));
    }
    return element(access, subscripts);
  };
  printer.place = [&](const Node& node) {
    for (int level = 0; level < statement.depth(); ++level) {
      if (statement.loops[level]->counter == node.variable)
        return converted(counters[level], node.variable->type);
    }
    for (const Access& access : statement.accesses) {
      const bool isIt = node.variable != nullptr
                            ? access.copyOf < 0 && model.arrays[access.array].variable == node.variable
                            : std::ranges::count(access.nodes, &node) != 0;
      if (isIt) return textFor(access);
    }
    const Input& input = *model.inputFor(node.variable->hostText);
    return input.isParameter ? converted(input.name, input.type) : input.name;
  };
  for (const Node* node : statement.nodes) printer.statement(*node, code);

  for (const Access& store : statement.accesses) {
    if (store.copyOf < 0 || isEmpty(store.where & statement.domain)) continue;
    const std::vector<std::string> ids = numbered("#i", statement.depth());
    const std::string isLast =
        textOf(bindCounters(store.where, ids), bindCounters(statement.domain, ids), renamingFor(store));
    code.line(fmt::format("{}{} = {};", isLast == "1" ? "" : "if (" + isLast + ") ", textFor(store),
                          textFor(statement.accesses[store.copyOf])));
  }
}

std::vector<std::string> ThreadCode::coordinatesOf(const Set& point) const {
  const Owned<isl_pw_multi_aff, isl_pw_multi_aff_copy, isl_pw_multi_aff_free> functions =
      isl_set_lexmin_pw_multi_aff(+point);
  std::vector<std::string> texts(countersOf(point));
  for (int index = 0; std::string & text : texts)
    text = textOf(Affine(isl_pw_multi_aff_get_at(functions, index++)), parametersOf(point), renaming);
  return texts;
}

std::string ThreadCode::element(const Access& access, const std::vector<std::string>& subscripts) const {
  const Array& array = model.arrays[access.array];
  const bool isThreads = array.storage == Array::Storage::thread;
  if (array.strides.empty() && isThreads) return array.name + resultIndex;
  std::string offset;
  for (int axis = isThreads ? array.privateAxes : 0; axis < array.rank(); ++axis) {
    std::vector<std::string> factors;
    if (array.storage == Array::Storage::temporary) {
      if (axis + 1 < array.rank()) factors = {strideName(array, axis)};
    } else {
      const Stride& stride = array.strides[axis - array.privateAxes];
      factors = stride.factors;
      if (stride.constant != 1) factors.push_back(literalFor(stride.constant));
    }
    if (subscripts[axis] == "0") continue;
    const bool isSum = factors.empty() && subscripts[axis].find('?') == std::string::npos &&
                       !subscripts[axis].starts_with('-');
    factors.insert(factors.begin(), isSum || (factors.empty() && offset.empty())
                                        ? subscripts[axis]
                                        : asFactor(subscripts[axis]));
    offset += (offset.empty() ? "" : " + ") + join(factors, " * ");
  }
  return fmt::format("{}[{}]{}", array.name, offset.empty() ? "0" : offset,
                     access.field != nullptr ? '.' + memberName(*access.field) : "");
}

}  // namespace adsm::map
