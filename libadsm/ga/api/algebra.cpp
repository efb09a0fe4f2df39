// Arithmetic on whole arrays and on patches.
#include <cstdlib>

#include "libadsm/ga/api/calls.hpp"
#include "libadsm/ga/operations.hpp"

namespace adsm::ga {
namespace {

Section turnedIf(char letter, const Section& section) {
  return transposes(letter) ? section.transposed() : section;
}

void mapInPlace(Map which, const Section& section, const void* value = nullptr) {
  const bool hasValue = which == Map::fill || which == Map::scale || which == Map::shift;
  map(which, section, std::vector(inputsOf(which), section),
      hasValue ? Scalar::at(value, section.array->type) : Scalar());
}

void mapArrays(Map which, int output, std::initializer_list<int> handles, Scalar alpha = {},
               Scalar beta = {}) {
  std::vector<Section> inputs;
  for (const int handle : handles) {
    inputs.push_back(wholeOf(handle));
    requireSameShape(arrayOf(handle), arrayOf(output));
  }
  map(which, wholeOf(output), inputs, alpha, beta);
}

void copyArray(int from, int to) {
  requireSameShape(arrayOf(from), arrayOf(to));
  copy(wholeOf(to), wholeOf(from));
}

void transpose(int from, int to) {
  const Section turned = Section::of(arrayOf(from, 2)).transposed();
  const Array& result = arrayOf(to, 2);
  if (turned.shape() != result.whole()) {
    fail("the transpose of \"%s\" has the bounds %s, and \"%s\" has %s", turned.array->name.c_str(),
         turned.shape().text().c_str(), result.name.c_str(), result.whole().text().c_str());
  }
  copy(wholeOf(to), turned);
}

void symmetrise(int handle) {
  const Section matrix = Section::of(arrayOf(handle, 2));
  if (matrix.box.count[0] != matrix.box.count[1])
    fail("the array \"%s\" is not square: its bounds are %s", matrix.array->name.c_str(),
         matrix.box.text().c_str());
  if (matrix.array->type < Type::float32)
    fail("the array \"%s\" is neither real nor complex", matrix.array->name.c_str());
  const Scalar half = Scalar::number(0.5, matrix.array->type);
  map(Map::add, matrix, {matrix, matrix.transposed()}, half, half);
}

template <typename Result>
Result dot(int typeCode, const Section& a, const Section& b) {
  if (a.array->type != elementTypeOf(typeCode).type)
    fail("the array \"%s\" has the type %d, and must have %d", a.array->name.c_str(), a.array->typeCode,
         typeCode);
  return fold(Fold::dot, a, b).value.as<Result>();
}

template <typename Result>
Result dotOfArrays(int typeCode, int a, int b) {
  requireSameShape(arrayOf(a), arrayOf(b));
  return dot<Result>(typeCode, wholeOf(a), wholeOf(b));
}

double norm(Fold which, int handle) {
  const Scalar value = fold(which, wholeOf(handle)).value;
  return withType(arrayOf(handle).type,
                  [&]<typename Value>(Value) { return static_cast<double>(magnitude(value.as<Value>())); });
}

template <typename Int>
void select(int handle, const char* operation, void* value, Int* index) {
  const std::string_view name = required(operation, "the operation");
  if (!name.starts_with("min") && !name.starts_with("max"))
    fail("the operation is \"%s\", and must be min or max", operation);
  const Array& array = arrayOf(handle);
  const Reduced found = fold(name.starts_with("min") ? Fold::smallest : Fold::largest, wholeOf(handle));
  std::memcpy(required(value, "the pointer to the value"), &found.value, array.elementBytes);
  store(index, found.index, array.dimensions(), "index");
}

void requireVector(const Array& vector, const Array& matrix, long length) {
  requireSameType(vector, matrix);
  if (vector.whole().count[0] != length)
    fail("the vector \"%s\" has %ld elements, and must have %ld", vector.name.c_str(),
         vector.whole().count[0], length);
}

void scaleAlong(int axis, int matrixHandle, int vectorHandle) {
  const Section matrix = Section::of(arrayOf(matrixHandle, 2));
  Section factors = Section::of(arrayOf(vectorHandle, 1));
  requireVector(*factors.array, *matrix.array, matrix.box.count[axis]);
  factors.dimensions = 2;
  factors.axes[axis] = 0;
  factors.axes[1 - axis] = Section::noAxis;
  map(Map::multiplyParts, matrix, {matrix, factors});
}

// Between this rank's parts of the diagonal and the vector's same elements, or else one value.
void changeDiagonal(Verb verb, int matrixHandle, std::optional<int> vectorHandle, Scalar value = {}) {
  Array& matrix = arrayOf(matrixHandle, 2);
  Array* vector = vectorHandle ? &arrayOf(*vectorHandle, 1) : nullptr;
  if (vector != nullptr)
    requireVector(*vector, matrix, std::min(matrix.whole().count[0], matrix.whole().count[1]));
  const Collective collective(*matrix.group);
  forEachOwnPart(Section::of(matrix), [&](const Box& part, const Buffer&) {
    const Box along = Box{1, {part.first[0]}, {part.count[0]}} & Box{1, {part.first[1]}, {part.count[1]}};
    if (along.elements() == 0) return;
    std::vector<std::byte> values(along.elements() * matrix.elementBytes);
    if (vector == nullptr) {
      for (long at = 0; at < std::ssize(values); at += matrix.elementBytes)
        std::memcpy(&values[at], &value, std::min<long>(matrix.elementBytes, sizeof value));
    } else if (verb != Verb::get) {
      transfer(*vector, Verb::get, along, values.data());
    }
    const Action action{verb, matrix.type,
                        verb == Verb::accumulate ? Scalar::number(1, matrix.type) : Scalar()};
    transferElements(
        matrix, action, along.elements(),
        [&](long step) { return Index{along.first[0] + step, along.first[0] + step}; }, values.data());
    if (verb == Verb::get) transfer(*vector, Verb::put, along, values.data());
  });
}

// From the C library's sequence, which the program seeds.
void randomise(int handle, const void* largest) {
  Array& array = arrayOf(handle);
  const Collective collective(*array.group);
  withType(array.type, [&]<typename Value>(Value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      if (!array.segment) return;
      const auto scale = static_cast<double>(Scalar::at(largest, array.type).as<Value>());
      std::vector<Value> values(array.segment->bytes() / sizeof(Value));
      for (Value& value : values) value = static_cast<Value>(scale * std::rand() / RAND_MAX);
      array.segment->expose();
      std::ranges::copy(values, reinterpret_cast<Value*>(array.segment->data()));
    } else {
      fail("the array \"%s\" is complex", array.name.c_str());
    }
  });
}

// Sums the copies of a mirrored array.
void mergeMirrors(int handle) {
  Array& array = arrayOf(handle);
  if (!array.isMirrored()) return;
  const Group& all = groupOf(Group::everyone);
  const Collective collective(all);
  array.segment->expose();
  all.reduce(array.type, array.segment->data(), array.segment->bytes() / array.elementBytes, "+");
}

void mergeInto(const Section& mirrored, const Section& result) {
  requireSameType(*mirrored.array, *result.array);
  if (!mirrored.array->isMirrored()) return copy(result, mirrored);
  if (mirrored.shape() != result.shape())
    fail("the patches %s and %s differ in shape", mirrored.box.text().c_str(), result.box.text().c_str());
  map(Map::fill, result, {});
  const Collective collective(*result.array->group);
  Pending pending;
  const Action add{Verb::accumulate, result.array->type, Scalar::number(1, result.array->type)};
  startTransfer(*result.array, add, result.box,
                ownMemory(mirrored, mirrored.array->ownBlock(), mirrored.box.first), pending);
  finish(pending);
}

// `patch` is in the coordinates of the matrix after any transposition. In an array of more dimensions, a
// matrix lies along the two in which the patch has several elements, and a vector along one and its
// neighbour.
Section matrixOf(Array& array, Box patch, bool isTransposed) {
  std::vector<long> axes;
  for (int axis = 0; axis < patch.dimensions; ++axis) {
    if (patch.count[axis] != 1 || patch.dimensions <= 2) axes.push_back(axis);
  }
  if (axes.size() > 2)
    fail("%s of the array \"%s\" is not a matrix", patch.text().c_str(), array.name.c_str());
  if (axes.empty()) axes.push_back(patch.dimensions - 1);
  if (patch.dimensions == 1) {
    axes.insert(axes.begin(), Section::noAxis);
  } else if (axes.size() == 1) {
    const bool addsLater = axes[0] == 0 || (isTransposed && axes[0] != patch.dimensions - 1);
    axes = addsLater ? std::vector{axes[0], axes[0] + 1} : std::vector{axes[0] - 1, axes[0]};
  }
  if (isTransposed && patch.dimensions > 1) {
    std::swap(patch.first[axes[0]], patch.first[axes[1]]);
    std::swap(patch.count[axes[0]], patch.count[axes[1]]);
    std::swap(axes[0], axes[1]);
  }
  array.require(patch);
  return {&array, patch, 2, {axes[0], axes[1]}};
}

void multiplyMatrices(std::array<Section, 3> matrices, const void* alpha, const void* beta) {
  // Nothing says whether a vector in an array of other than two dimensions is a row or a column.
  const auto given = matrices;
  for (int flips = 7; flips >= 0; --flips) {
    auto trial = given;
    for (int index = 0; index < 3; ++index) {
      const Index count = given[index].shape().count;
      const bool isLoose = given[index].array->dimensions() != 2 && (count[0] == 1 || count[1] == 1);
      if (isLoose && (flips >> index & 1) != 0) trial[index] = given[index].transposed();
    }
    const Index a = trial[0].shape().count, b = trial[1].shape().count, c = trial[2].shape().count;
    if (a[0] == c[0] && a[1] == b[0] && b[1] == c[1]) matrices = trial;
  }
  const Type type = matrices[2].array->type;
  multiply(matrices[2], matrices[0], matrices[1], Scalar::at(alpha, type), Scalar::at(beta, type));
}

template <typename Int>
Section matrixPatch(int handle, const Int* lo, const Int* hi, char letter = 'n') {
  return matrixOf(arrayOf(handle), boxOf(arrayOf(handle), lo, hi), transposes(letter));
}

Section matrixPatch(int handle, long top, long bottom, long left, long right, char letter = 'n') {
  const bool isVector = arrayOf(handle).dimensions() == 1;
  Array& array = isVector ? arrayOf(handle) : arrayOf(handle, 2);
  const Box patch{2, {top, left}, {bottom + 1 - top, right + 1 - left}};
  if (!isVector) return matrixOf(array, patch, transposes(letter));
  if (patch.count[0] != 1 && patch.count[1] != 1) array.refuse(patch);
  const int axis = patch.count[0] != 1 || top != 0 ? 0 : 1;
  return matrixOf(array, {1, {patch.first[axis]}, {patch.count[axis]}}, false);
}

void multiplyArrays(int typeCode, char ta, char tb, long m, long n, long k, const void* alpha, int a, int b,
                    const void* beta, int c) {
  if (arrayOf(c).type != elementTypeOf(typeCode).type)
    fail("the array \"%s\" has the type %d, and must have %d", arrayOf(c).name.c_str(), arrayOf(c).typeCode,
         typeCode);
  multiplyMatrices({matrixPatch(a, 0, m - 1, 0, k - 1, ta), matrixPatch(b, 0, k - 1, 0, n - 1, tb),
                    matrixPatch(c, 0, m - 1, 0, n - 1)},
                   alpha, beta);
}

}  // namespace

// clang-format off
ADSM_GA_BOTH(void, Zero, (int g), map(Map::fill, wholeOf(g), {}))
ADSM_GA_SIZED(void, NGA_Zero_patch, (int g, const Int lo[], const Int hi[]), map(Map::fill, patchOf(g, lo, hi), {}))
ADSM_GA_BOTH(void, Fill, (int g, const void* value), fillWithGhosts(arrayOf(g), scalarOf(g, value)))
ADSM_GA_SIZED(void, NGA_Fill_patch, (int g, const Int lo[], const Int hi[], const void* value), mapInPlace(Map::fill, patchOf(g, lo, hi), value))
ADSM_GA_BOTH(void, Randomize, (int g, const void* largest), randomise(g, largest))
ADSM_GA_CALL(void, GA_Scale, (int g, const void* factor), mapInPlace(Map::scale, wholeOf(g), factor))
ADSM_GA_SIZED(void, NGA_Scale_patch, (int g, const Int lo[], const Int hi[], const void* factor), mapInPlace(Map::scale, patchOf(g, lo, hi), factor))
ADSM_GA_CALL(void, GA_Add_constant, (int g, const void* value), mapInPlace(Map::shift, wholeOf(g), value))
ADSM_GA_SIZED(void, GA_Add_constant_patch, (int g, const Int lo[], const Int hi[], const void* value), mapInPlace(Map::shift, patchOf(g, lo, hi), value))
ADSM_GA_CALL(void, GA_Abs_value, (int g), mapInPlace(Map::absolute, wholeOf(g)))
ADSM_GA_SIZED(void, GA_Abs_value_patch, (int g, const Int lo[], const Int hi[]), mapInPlace(Map::absolute, patchOf(g, lo, hi)))
ADSM_GA_CALL(void, GA_Recip, (int g), mapInPlace(Map::reciprocal, wholeOf(g)))
ADSM_GA_SIZED(void, GA_Recip_patch, (int g, const Int lo[], const Int hi[]), mapInPlace(Map::reciprocal, patchOf(g, lo, hi)))
ADSM_GA_CALL(void, GA_Copy, (int from, int to), copyArray(from, to))
ADSM_GA_SIZED(void, NGA_Copy_patch, (char transpose, int a, const Int alo[], const Int ahi[], int b, const Int blo[], const Int bhi[]), copy(patchOf(b, blo, bhi), turnedIf(transpose, patchOf(a, alo, ahi))))
ADSM_GA_CALL(void, GA_Transpose, (int from, int to), transpose(from, to))
ADSM_GA_BOTH(void, Symmetrize, (int g), symmetrise(g))
ADSM_GA_CALL(void, GA_Add, (const void* alpha, int a, const void* beta, int b, int c), mapArrays(Map::add, c, {a, b}, scalarOf(c, alpha), scalarOf(c, beta)))
ADSM_GA_SIZED(void, NGA_Add_patch, (const void* alpha, int a, const Int alo[], const Int ahi[], const void* beta, int b, const Int blo[], const Int bhi[], int c, const Int clo[], const Int chi[]),
              map(Map::add, patchOf(c, clo, chi), {patchOf(a, alo, ahi), patchOf(b, blo, bhi)}, scalarOf(c, alpha), scalarOf(c, beta)))

#define ADSM_GA_PAIRWISE(name, which)                                                                              \
  ADSM_GA_CALL(void, name, (int a, int b, int c), mapArrays(which, c, {a, b}))                                     \
  ADSM_GA_SIZED(void, name##_patch, (int a, const Int alo[], const Int ahi[], int b, const Int blo[], const Int bhi[], int c, const Int clo[], const Int chi[]), \
                map(which, patchOf(c, clo, chi), {patchOf(a, alo, ahi), patchOf(b, blo, bhi)}))
ADSM_GA_PAIRWISE(GA_Elem_multiply, Map::multiply)
ADSM_GA_PAIRWISE(GA_Elem_divide, Map::divide)
ADSM_GA_PAIRWISE(GA_Elem_maximum, Map::larger)
ADSM_GA_PAIRWISE(GA_Elem_minimum, Map::smaller)
ADSM_GA_CALL(void, GA_Median, (int a, int b, int c, int m), mapArrays(Map::median, m, {a, b, c}))
ADSM_GA_SIZED(void, GA_Median_patch, (int a, const Int alo[], const Int ahi[], int b, const Int blo[], const Int bhi[], int c, const Int clo[], const Int chi[], int m, const Int mlo[], const Int mhi[]),
              map(Map::median, patchOf(m, mlo, mhi), {patchOf(a, alo, ahi), patchOf(b, blo, bhi), patchOf(c, clo, chi)}))

#define ADSM_GA_DOT(name, Result, code)                                                                            \
  ADSM_GA_CALL(Result, GA_##name, (int a, int b), dotOfArrays<Result>(code, a, b))                                 \
  ADSM_GA_SIZED(Result, NGA_##name##_patch, (int a, char ta, const Int alo[], const Int ahi[], int b, char tb, const Int blo[], const Int bhi[]), \
                dot<Result>(code, patchOf(a, alo, ahi), turnedIf(transposes(ta) != transposes(tb) ? 't' : 'n', patchOf(b, blo, bhi))))
ADSM_GA_DOT(Idot, int, C_INT)
ADSM_GA_DOT(Ldot, long, C_LONG)
ADSM_GA_DOT(Lldot, long long, C_LONGLONG)
ADSM_GA_DOT(Fdot, float, C_FLOAT)
ADSM_GA_DOT(Ddot, double, C_DBL)
ADSM_GA_DOT(Cdot, SingleComplex, C_SCPL)
ADSM_GA_DOT(Zdot, DoubleComplex, C_DCPL)
ADSM_GA_CALL(void, GA_Norm1, (int g, double* sum), *required(sum, "the pointer to the norm") = norm(Fold::absoluteSum, g))
ADSM_GA_CALL(void, GA_Norm_infinity, (int g, double* largest), *required(largest, "the pointer to the norm") = norm(Fold::absoluteLargest, g))
ADSM_GA_SIZED(void, NGA_Select_elem, (int g, const char* op, void* value, Int index[]), select(g, op, value, index))

ADSM_GA_CALL(void, GA_Scale_rows, (int g, int vector), scaleAlong(0, g, vector))
ADSM_GA_CALL(void, GA_Scale_cols, (int g, int vector), scaleAlong(1, g, vector))
ADSM_GA_CALL(void, GA_Get_diag, (int g, int vector), changeDiagonal(Verb::get, g, vector))
ADSM_GA_CALL(void, GA_Set_diagonal, (int g, int vector), changeDiagonal(Verb::put, g, vector))
ADSM_GA_CALL(void, GA_Add_diagonal, (int g, int vector), changeDiagonal(Verb::accumulate, g, vector))
ADSM_GA_CALL(void, GA_Zero_diagonal, (int g), changeDiagonal(Verb::put, g, std::nullopt))
ADSM_GA_CALL(void, GA_Shift_diagonal, (int g, const void* value), changeDiagonal(Verb::accumulate, g, std::nullopt, scalarOf(g, value)))
ADSM_GA_BOTH(void, Merge_mirrored, (int g), mergeMirrors(g))
ADSM_GA_SIZED(void, NGA_Merge_distr_patch, (int a, const Int alo[], const Int ahi[], int b, const Int blo[], const Int bhi[]), mergeInto(patchOf(a, alo, ahi), patchOf(b, blo, bhi)))

#define ADSM_GA_PRODUCT(name, Value, code)                                                                         \
  ADSM_GA_SIZED(void, name, (char ta, char tb, Int m, Int n, Int k, Value alpha, int a, int b, Value beta, int c), \
                multiplyArrays(code, ta, tb, m, n, k, &alpha, a, b, &beta, c))
ADSM_GA_PRODUCT(GA_Sgemm, float, C_FLOAT)
ADSM_GA_PRODUCT(GA_Dgemm, double, C_DBL)
ADSM_GA_PRODUCT(GA_Cgemm, SingleComplex, C_SCPL)
ADSM_GA_PRODUCT(GA_Zgemm, DoubleComplex, C_DCPL)
ADSM_GA_SIZED(void, NGA_Matmul_patch, (char ta, char tb, const void* alpha, const void* beta, int a, const Int alo[], const Int ahi[], int b, const Int blo[], const Int bhi[], int c, const Int clo[], const Int chi[]),
              multiplyMatrices({matrixPatch(a, alo, ahi, ta), matrixPatch(b, blo, bhi, tb), matrixPatch(c, clo, chi)}, alpha, beta))
// This one sees its matrices as Fortran does, each the transpose of C's.
ADSM_GA_SIZED(void, GA_Matmul_patch, (char ta, char tb, const void* alpha, const void* beta, int a, Int ailo, Int aihi, Int ajlo, Int ajhi, int b, Int bilo, Int bihi, Int bjlo, Int bjhi, int c, Int cilo, Int cihi, Int cjlo, Int cjhi),
              multiplyMatrices({matrixPatch(b, bjlo, bjhi, bilo, bihi, tb), matrixPatch(a, ajlo, ajhi, ailo, aihi, ta), matrixPatch(c, cjlo, cjhi, cilo, cihi)}, alpha, beta))
// clang-format on

}  // namespace adsm::ga
