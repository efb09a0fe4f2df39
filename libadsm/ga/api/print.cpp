// Printing. Arrays appear as Global Arrays prints them, so that a program's output stays the same: indices
// count from 1, and are in Fortran's order.
#include "libadsm/ga/api/calls.hpp"

namespace adsm::ga {
namespace {

// An element, or a slice of the patch that goes from `first` to `last` in some dimensions.
std::string fortranIndices(const Box& box, int ranges) {
  std::string text;
  for (int axis = box.dimensions - 1; axis >= 0; --axis) {
    text += std::to_string(box.first[axis] + 1);
    if (axis >= box.dimensions - ranges) text.append(":").append(std::to_string(box.last(axis) + 1));
    if (axis != 0) text += ',';
  }
  return text;
}

void printElement(FILE* file, Array& array, const Index& index, bool inTable) {
  Scalar element;
  transfer(array, Verb::get, {array.dimensions(), index, allOnes}, &element);
  withType(array.type, [&]<typename Value>(Value) {
    constexpr double large = 100000;
    const auto value = element.as<Value>();
    if constexpr (std::is_integral_v<Value>) {
      std::fprintf(file, inTable ? " %8ld" : "%ld", long{value});
    } else if constexpr (std::is_floating_point_v<Value>) {
      const bool isFixed = value < large || std::is_same_v<Value, float>;
      std::fprintf(file, inTable ? (isFixed ? " %11.5f" : " %.5e") : (isFixed ? "%f" : "%e"), value);
    } else {
      const bool isFixed = value.real < large && value.imaginary < large;
      std::fprintf(file,
                   inTable ? (isFixed ? " %11.5f,%11.5f" : " %.5e,%.5e") : (isFixed ? "(%f,%f)" : "(%e,%e)"),
                   value.real, value.imaginary);
    }
  });
}

void printHeading(FILE* file, Type type, long firstColumn, long endColumn) {
  const bool isComplex = type >= Type::complex64;
  const int width = isComplex ? 22 : type == Type::float64 ? 10 : 7;
  std::fputs(isComplex ? "\n" : type == Type::float64 ? "\n   " : "\n     ", file);
  for (long column = firstColumn; column < endColumn; ++column)
    std::fprintf(file, "%*ld  ", width, column + 1);
  std::fputs("\n      ", file);
  for (long column = firstColumn; column < endColumn; ++column)
    std::fprintf(file, " %s", std::string(width + 1, '-').c_str());
  std::fputc('\n', file);
}

// The last dimension runs down the page, and the one before it across.
void printTable(FILE* file, Array& array, const Box& sheet) {
  const int down = sheet.dimensions - 1, across = down - 1;
  const long perLine = array.type == Type::complex64 ? 3 : 6;
  const long first = across >= 0 ? sheet.first[across] : 0, end = across >= 0 ? sheet.last(across) + 1 : 1;
  for (long left = first; left < end; left += perLine) {
    const long right = std::min(left + perLine, end);
    if (across >= 0) printHeading(file, array.type, left, right);
    for (Index index = sheet.first; index[down] <= sheet.last(down); ++index[down]) {
      std::fprintf(file, "%4ld  ", index[down] + 1);
      for (long column = left; column < right; ++column) {
        if (across >= 0) index[across] = column;
        printElement(file, array, index, true);
      }
      std::fputc('\n', file);
    }
  }
}

void print(FILE* file, const Section& section, bool inTables) {
  Array& array = *section.array;
  if (array.type == Type::opaque) fail("an array of a registered type cannot be printed");
  const Group& group = array.isMirrored() ? groupOf(Group::everyone) : *array.group;
  const Collective collective(group);
  if (group.rank != 0) return;
  const Box& patch = section.box;
  std::fprintf(required(file, "the file"), "\n global array: %s[%s],  handle: %d \n", array.name.c_str(),
               fortranIndices(patch, mostDimensions).c_str(), array.handle);
  Box starts = patch, sheet = patch;
  for (int axis = 0; axis < patch.dimensions && inTables; ++axis)
    (axis < patch.dimensions - 2 ? sheet : starts).count[axis] = 1;
  starts.forEach([&](const Index& index) {
    sheet.first = index;
    if (inTables) {
      if (patch.dimensions > 2)
        std::fprintf(file, "\n -- patch: %s[%s]\n", array.name.c_str(), fortranIndices(sheet, 2).c_str());
      return printTable(file, array, sheet);
    }
    std::fprintf(file, "%s(%s) = ", array.name.c_str(), fortranIndices(sheet, 0).c_str());
    printElement(file, array, index, false);
    std::fputc('\n', file);
  });
  std::fflush(file);
}

void printRectangle(int handle, std::array<int, 2> lo, std::array<int, 2> hi, bool inTables) {
  print(stdout, patchOf(arrayOf(handle, 2).handle, lo.data(), hi.data()), inTables);
}

const char* typeName(const Array& array) {
  constexpr std::array names{"integer",        "long",      "float", "double", "float (single) complex",
                             "double complex", "registered"};
  return array.typeCode == C_LONGLONG ? "long long" : names[static_cast<int>(array.type)];
}

void printDistribution(int handle) {
  const Array& array = arrayOf(handle);
  const Collective collective(*array.group);
  if (array.group->rank != 0) return;
  std::printf("Array Handle=%d Name:'%s' Data Type:%s\nArray Dimensions:", handle, array.name.c_str(),
              typeName(array));
  for (int axis = 0; axis < array.dimensions(); ++axis)
    std::printf(axis + 1 < array.dimensions() ? "%ldx" : "%ld\n", array.whole().count[axis]);
  const Distribution& distribution = array.distribution;
  const bool isRegular = distribution.kind == Distribution::Kind::regular;
  for (int part = 0; part < (isRegular ? array.group->size() : distribution.grid().elements()); ++part) {
    const Block block = array.blockAt(isRegular ? distribution.placeOf(part) : part);
    std::printf("Process=%d\t owns array section: %s \n", isRegular ? part : block.owner,
                block.box.text().c_str());
  }
  std::fflush(stdout);
}

void summarise(bool withPatches) {
  std::printf("Global arrays of rank %d:\n", world().rank);
  for (const std::unique_ptr<Array>& array : world().arrays) {
    if (!array || array->group == nullptr) continue;
    std::printf("  %d: %s %s%s", array->handle, typeName(*array), array->name.c_str(),
                array->whole().text().c_str());
    if (withPatches && array->segment) {
      const Segment::Residence residence = array->segment->residence();
      std::printf(", %ld bytes here, of which the host holds %ld and GPUs %ld", array->segment->bytes(),
                  residence.host, residence.devices);
    }
    std::putchar('\n');
  }
  std::fflush(stdout);
}

void printStatistics() {
  adsmStats stats{sizeof stats};
  check(adsmGetStats(&stats));
  std::printf(
      "Global Arrays on rank %d: %ld bytes now, and at most %ld; %lu launches, %lu bytes to GPUs and %lu "
      "from them\n",
      world().rank, world().memoryInUse, world().peakMemory, stats.launches, stats.hostToDeviceBytes,
      stats.deviceToHostBytes);
}

}  // namespace

// clang-format off
ADSM_GA_CALL(void, GA_Print, (int g), print(stdout, wholeOf(g), true))
ADSM_GA_CALL(void, GA_Print_file, (FILE* file, int g), print(file, wholeOf(g), true))
ADSM_GA_SIZED(void, NGA_Print_patch, (int g, const Int lo[], const Int hi[], int pretty), print(stdout, patchOf(g, lo, hi), pretty != 0))
ADSM_GA_CALL(void, GA_Print_patch, (int g, int ilo, int ihi, int jlo, int jhi, int pretty), printRectangle(g, {ilo, jlo}, {ihi, jhi}, pretty != 0))
ADSM_GA_CALL(void, GA_Print_distribution, (int g), printDistribution(g))
ADSM_GA_CALL(void, GA_Summarize, (int verbose), summarise(verbose != 0))
ADSM_GA_CALL(void, GA_Print_stats, (void), printStatistics())
// clang-format on

}  // namespace adsm::ga
