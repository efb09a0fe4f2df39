// Each rank computes its own part of the result. It fetches the factors in panels, and those that it owns
// stay where they are.
#include <set>

#include "libadsm/ga/operations.hpp"

namespace adsm::ga {
namespace {

struct Interval {
  long first, count;
};

struct Side {
  const Section& section;
  int axis;
};

// Cuts at the borders between the owners of regular arrays, and into pieces of at most `longest`.
std::vector<Interval> cut(Interval whole, std::initializer_list<Side> sides, long longest) {
  const long end = whole.first + whole.count;
  std::set<long> borders{end};
  for (const auto& [section, axis] : sides) {
    const long inArray = section.axes[axis];
    if (inArray == Section::noAxis || section.array->distribution.kind != Distribution::Kind::regular)
      continue;
    for (const long start : section.array->distribution.axes[inArray].starts)
      borders.insert(std::min(start - section.box.first[inArray], end));
  }
  std::vector<Interval> pieces;
  for (const long border : borders) {
    for (; whole.first < border; whole.first += pieces.back().count)
      pieces.push_back({whole.first, std::min(border - whole.first, longest)});
  }
  return pieces;
}

Box rectangle(Interval rows, Interval columns) {
  return {2, {rows.first, columns.first}, {rows.count, columns.count}};
}

void multiplyPart(const Box& part, const Buffer& result, const Section& left, const Section& right,
                  Scalar alpha, const Processor& processor) {
  constexpr long deepestPanel = 1024;
  const long bytes = left.array->elementBytes;
  const std::vector<Interval> allRows = cut({part.first[0], part.count[0]}, {{left, 0}}, Loops::longestOuter);
  const std::vector<Interval> allColumns = cut({part.first[1], part.count[1]}, {{right, 1}}, part.count[1]);
  for (const Interval inner : cut({0, left.shape().count[1]}, {{left, 1}, {right, 0}}, deepestPanel)) {
    std::vector<Input> rights;
    rights.reserve(allColumns.size());
    for (const Interval columns : allColumns)
      rights.emplace_back(right, rectangle(inner, columns), processor);
    for (const Interval rows : allRows) {
      const Input fetched(left, rectangle(rows, inner), processor);
      for (std::size_t index = 0; index < allColumns.size(); ++index) {
        const Buffer &a = fetched.memory(), &b = rights[index].memory();
        const Interval columns = allColumns[index];
        processor.multiply({left.array->type,
                            {columns.count, rows.count, inner.count},
                            {{result.data + part.offsetOf({rows.first, columns.first}, result.strides),
                              {result.strides[1] / bytes, result.strides[0] / bytes, 0}},
                             {a.data, {0, a.strides[0] / bytes, a.strides[1] / bytes}},
                             {b.data, {b.strides[1] / bytes, 0, b.strides[0] / bytes}}}},
                           alpha);
      }
    }
  }
}

}  // namespace

void multiply(const Section& result, Section left, Section right, Scalar alpha, Scalar beta) {
  Array& array = *result.array;
  for (const Section* factor : {&left, &right}) {
    requireSameType(array, *factor->array);
    requireSameGroup(array, *factor->array);
  }
  if (array.type < Type::float32 || array.type == Type::opaque)
    fail("the array \"%s\" is neither real nor complex", array.name.c_str());
  const Index a = left.shape().count, b = right.shape().count, c = result.shape().count;
  if (a[0] != c[0] || a[1] != b[0] || b[1] != c[1]) {
    fail("the product of a %ld x %ld and a %ld x %ld matrix is not a %ld x %ld one", a[0], a[1], b[0], b[1],
         c[0], c[1]);
  }
  const Collective collective(*array.group);
  const TemporaryArray leftAside = setAside(left, result), rightAside = setAside(right, result);
  if (!array.segment) return;
  const Processor& processor = processorFor(array, std::array{left, right});
  array.segment->expose();
  forEachOwnPart(result, [&](const Box& part, const Buffer& memory) {
    forEachLoops(array.type, array.elementBytes, part, std::array{memory, memory},
                 [&](const Loops& loops, long) {
                   processor.map(beta.isZero(array.type) ? Map::fill : Map::scale, loops, beta, {});
                 });
    multiplyPart(part, memory, left, right, alpha, processor);
  });
}

}  // namespace adsm::ga
