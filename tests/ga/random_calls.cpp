// random_calls ROUNDS SEED [portable]: seeded calls on arrays of every type and distribution, each checked
// against a model. It prints what the model leaves open, so that two libraries can be compared.
#include <cstdlib>
#include <string>
#include <utility>

#include "tests/ga/modelled.hpp"

namespace adsm::test {
namespace {

int type = C_INT;

Layout randomLayout(bool mayBeCyclic = true) {
  const auto layout = static_cast<Layout>(
      between(0, static_cast<int>(mayBeCyclic || !isPortable ? Layout::tiled : Layout::restricted)));
  return isPortable && (layout == Layout::restricted || layout == Layout::tiled) ? Layout::even : layout;
}

// For Debian's arithmetic, much of which goes wrong with ghost cells or blocks.
Layout plainLayout() {
  return isPortable ? static_cast<Layout>(between(0, static_cast<int>(Layout::irregular))) : randomLayout();
}

Ints randomExtents(int dimensions = between(0, 2) != 0 ? between(1, 3) : between(4, GA_MAX_DIM)) {
  const Ints longest{300, 40, 12, 6, 4, 3, 3};
  Ints extents;
  for (int axis = 0; axis < dimensions; ++axis)
    extents.push_back(between(isPortable ? 2 : 1, longest[dimensions - 1]));
  return extents;
}

bool isMyTurn() {
  return between(0, GA_Nnodes() - 1) == GA_Nodeid();
}

void say(const char* what, const Ints& values) {
  std::string line = std::string(currentStep) + ' ' + what;
  for (const int value : values) line.append(" ").append(std::to_string(value));
  if (GA_Nodeid() == 0) std::puts(line.c_str());
  std::fflush(stdout);
}

void inquiry() {
  Modelled a(type, randomExtents(), randomLayout());
  const int parts = a.isCyclic() ? GA_Total_blocks(a.handle) : GA_Nnodes();
  Patch own = patchOf(a.dims), patch = a.randomPatch();
  for (int part = 0; part < std::min(parts, 8); ++part) {
    NGA_Distribution(a.handle, part, own.lo.data(), own.hi.data());
    say("lo", own.lo);
    say("hi", own.hi);
  }
  Ints counts(a.ndim()), map(2 * a.ndim() * parts), owners(parts);
  GA_Nblock(a.handle, counts.data());
  say("blocks", counts);
  say("owner", {NGA_Locate(a.handle, patch.lo.data()), GA_Uses_proc_grid(a.handle), GA_Has_ghosts(a.handle),
                GA_Total_blocks(a.handle)});
  if (a.isCyclic()) return;
  GA_Get_proc_grid(a.handle, counts.data());
  say("grid", counts);
  NGA_Locate_region(a.handle, patch.lo.data(), patch.hi.data(), map.data(), owners.data());
  say("map", map);
  say("owners", owners);
}

void access() {
  Modelled a(type, randomExtents(), randomLayout());
  Patch own = patchOf(a.dims);
  for (int part = 0; part < (a.isCyclic() ? GA_Total_blocks(a.handle) : GA_Nnodes()); ++part) {
    NGA_Distribution(a.handle, part, own.lo.data(), own.hi.data());
    Ints extents = own.counts(), grid(a.ndim()), blocks(a.ndim());
    int owner = part % GA_Nnodes();
    if (GA_Uses_proc_grid(a.handle) != 0) {
      GA_Get_proc_grid(a.handle, grid.data());
      std::ranges::reverse(grid);
      GA_Nblock(a.handle, blocks.data());
      for (int axis = a.ndim() - 1, rest = part; axis >= 0; --axis)
        blocks[axis] = std::exchange(rest, rest / blocks[axis]) % blocks[axis];
      owner = Patch{blocks, blocks}.places(Ints(grid))[0];
    }
    if (owner != GA_Nodeid() || own.lo[0] < 0) continue;
    void* memory = nullptr;
    if (a.isCyclic()) NGA_Access_block(a.handle, part, static_cast<void*>(&memory), extents.data() + 1);
    if (!a.isCyclic())
      NGA_Access(a.handle, own.lo.data(), own.hi.data(), static_cast<void*>(&memory), extents.data() + 1);
    const Numbers expected = a.valuesOf(own);
    const Ints places = patchOf(own.counts()).places(extents);
    for (std::size_t index = 0; index < places.size(); ++index)
      REQUIRE(Raw::at(type, memory, places[index]) == expected[index]);
  }
}

// One of get, put and accumulate, in one of its forms, with a buffer that is wider than the patch.
void oneSided() {
  enum Form : std::uint8_t { blocking, nonBlocking, periodic, strided };
  const auto form = static_cast<Form>(between(blocking, strided));
  Modelled a(type, randomExtents(isPortable && form == strided ? between(1, 3) : between(1, 7)),
             randomLayout(form != strided));
  Patch patch = a.randomPatch();
  Ints skip(GA_MAX_DIM, 1), counts = patch.counts(), extents;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const int shift = form == periodic ? between(-patch.hi[axis], a.dims[axis] - 1 - patch.lo[axis]) : 0;
    patch.lo[axis] += shift;
    patch.hi[axis] += shift;
    if (form == strided) skip[axis] = between(1, 3);
    counts[axis] = (counts[axis] + skip[axis] - 1) / skip[axis];
    extents.push_back(counts[axis] + between(0, 1));
  }
  const Ints inArray = patch.places(a.dims, skip), inBuffer = patchOf(counts).places(extents);
  Numbers numbers = randomNumbers(type, product(extents));
  Raw buffer(type, numbers), alpha(type, randomNumbers(type, 1));
  int *lo = patch.lo.data(), *hi = patch.hi.data(), *ld = extents.data() + 1;
  ga_nbhdl_t request = 0;
  const int verb = between(0, 2);
  if (verb == 0) {
    if (form == blocking) NGA_Get(a.handle, lo, hi, buffer.data(), ld);
    if (form == nonBlocking) NGA_NbGet(a.handle, lo, hi, buffer.data(), ld, &request);
    if (form == periodic) NGA_Periodic_get(a.handle, lo, hi, buffer.data(), ld);
    if (form == strided) NGA_Strided_get(a.handle, lo, hi, skip.data(), buffer.data(), ld);
    for (std::size_t index = 0; index < inArray.size(); ++index)
      numbers[inBuffer[index]] = a.values[inArray[index]];
  } else if (verb == 1) {
    a.update(inArray, [&](Number, int index) { return numbers[inBuffer[index]]; });
    if (!isMyTurn()) return a.verify();
    if (form == blocking) NGA_Put(a.handle, lo, hi, buffer.data(), ld);
    if (form == nonBlocking) NGA_NbPut(a.handle, lo, hi, buffer.data(), ld, &request);
    if (form == periodic) NGA_Periodic_put(a.handle, lo, hi, buffer.data(), ld);
    if (form == strided) NGA_Strided_put(a.handle, lo, hi, skip.data(), buffer.data(), ld);
  } else {
    a.update(inArray, [&](Number old, int index) {
      return old + alpha[0] * numbers[inBuffer[index]] * Number(GA_Nnodes());
    });
    if (form == blocking) NGA_Acc(a.handle, lo, hi, buffer.data(), ld, alpha.data());
    if (form == nonBlocking) NGA_NbAcc(a.handle, lo, hi, buffer.data(), ld, alpha.data(), &request);
    if (form == periodic) NGA_Periodic_acc(a.handle, lo, hi, buffer.data(), ld, alpha.data());
    if (form == strided) NGA_Strided_acc(a.handle, lo, hi, skip.data(), buffer.data(), ld, alpha.data());
  }
  if (form == nonBlocking) NGA_NbWait(&request);
  for (std::size_t index = 0; index < numbers.size(); ++index) REQUIRE(buffer[index] == numbers[index]);
  a.verify();
}

void elements() {
  Modelled a(type, randomExtents(), randomLayout(false));
  const int count = between(1, 50);
  Ints subscripts, places;
  for (int element = 0; element < count; ++element) {
    const Patch one = a.randomPatch(Ints(a.ndim(), 1));
    if (isPortable && std::ranges::count(places, one.places(a.dims)[0]) != 0) continue;
    subscripts.insert(subscripts.end(), one.lo.begin(), one.lo.end());
    places.push_back(one.places(a.dims)[0]);
  }
  const int listed = static_cast<int>(places.size());
  Raw values(type, Numbers(count)), alpha(type, randomNumbers(type, 1));
  NGA_Gather_flat(a.handle, values.data(), subscripts.data(), listed);
  for (int element = 0; element < listed; ++element) REQUIRE(values[element] == a.values[places[element]]);
  GA_Sync();
  values = Raw(type, randomNumbers(type, count));
  if (isMyTurn()) NGA_Scatter_flat(a.handle, values.data(), subscripts.data(), listed);
  a.update(places, [&](Number, int element) { return values[element]; });
  a.verify();
  a.load();
  NGA_Scatter_acc_flat(a.handle, values.data(), subscripts.data(), listed, alpha.data());
  a.update(places,
           [&](Number old, int element) { return old + alpha[0] * values[element] * Number(GA_Nnodes()); });
  a.verify();
}

void ghosts() {
  Ints extents = randomExtents(between(1, isPortable ? 3 : 4));
  for (int& extent : extents) extent += isPortable ? 4 : 0;
  Modelled a(type, extents, Layout::ghosts);
  GA_Update_ghosts(a.handle);
  Patch own = patchOf(a.dims);
  NGA_Distribution(a.handle, GA_Nodeid(), own.lo.data(), own.hi.data());
  if (own.lo[0] < 0) return;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    own.lo[axis] -= a.width[axis];
    own.hi[axis] += a.width[axis];
  }
  void* memory = nullptr;
  Ints ld(a.ndim());
  NGA_Access_ghosts(a.handle, extents.data(), static_cast<void*>(&memory), ld.data());
  REQUIRE(extents == own.counts());
  const Numbers expected = a.valuesOf(own);
  for (std::size_t index = 0; index < expected.size(); ++index)
    REQUIRE(Raw::at(type, memory, index) == expected[index]);
}

Number dotOf(Modelled& a, Patch& inA, Modelled& b, Patch& inB) {
  const auto call = [&](auto dot) {
    auto result =
        dot(a.handle, 'n', inA.lo.data(), inA.hi.data(), b.handle, 'n', inB.lo.data(), inB.hi.data());
    return Raw::at(type, &result, 0);
  };
  if (type == C_INT || type == C_LONG) return type == C_INT ? call(NGA_Idot_patch) : call(NGA_Ldot_patch);
  if (type == C_FLOAT || type == C_DBL) return type == C_FLOAT ? call(NGA_Fdot_patch) : call(NGA_Ddot_patch);
  return type == C_SCPL ? call(NGA_Cdot_patch) : call(NGA_Zdot_patch);
}

double keyOf(Number number) {
  return isComplex(type) ? std::abs(number) : number.real();
}

// The operands' patches lie in different places, and b's may be in c itself, or of another shape.
void patchArithmetic() {
  Modelled c(type, randomExtents(), plainLayout()), a(type, c.dims, plainLayout());
  Patch inC = c.randomPatch(), inA = a.randomPatch(inC.counts());
  Modelled other(type, between(0, 1) == 0 ? c.dims : Ints{product(c.dims)}, plainLayout());
  Modelled& b = !isPortable && between(0, 3) == 0 ? c : other;
  Patch inB = b.randomPatch(b.dims == c.dims ? inC.counts() : Ints{product(inC.counts())});
  const Numbers x = a.valuesOf(inA), y = b.valuesOf(inB);
  REQUIRE(dotOf(a, inA, b, inB) == std::inner_product(x.begin(), x.end(), y.begin(), Number()));

  Raw alpha(type, randomNumbers(type, 1)), beta(type, randomNumbers(type, 1));
  int *lo = inC.lo.data(), *hi = inC.hi.data();
  const int which = between(0, 6);
  if (which == 0) NGA_Fill_patch(c.handle, lo, hi, alpha.data());
  if (which == 1) NGA_Zero_patch(c.handle, lo, hi);
  if (which == 2) NGA_Scale_patch(c.handle, lo, hi, alpha.data());
  if (which == 3) GA_Add_constant_patch(c.handle, lo, hi, alpha.data());
  if (which == 4) NGA_Copy_patch('n', b.handle, inB.lo.data(), inB.hi.data(), c.handle, lo, hi);
  if (which >= 5)
    NGA_Add_patch(alpha.data(), a.handle, inA.lo.data(), inA.hi.data(), beta.data(), b.handle, inB.lo.data(),
                  inB.hi.data(), c.handle, lo, hi);
  c.update(inC.places(c.dims),
           [&](Number old, int at) {
             return Numbers{alpha[0],       0,     old * alpha[0],
                            old + alpha[0], y[at], alpha[0] * x[at] + beta[0] * y[at]}[std::min(which, 5)];
           });
  c.verify();
}

void wholeArithmetic() {
  const int which = between(0, isComplex(type) ? 7 : 10);
  // Debian's element-wise calls are right only if all arrays are cut alike.
  const bool isAlike = between(0, 1) == 0 || (isPortable && which > 4);
  const Layout layout = !isAlike ? plainLayout() : which < 4 ? randomLayout() : Layout::even;
  Modelled c(type, randomExtents(), isPortable && layout == Layout::ghosts ? Layout::even : layout);
  Modelled a(type, c.dims, isAlike ? Layout::even : plainLayout()),
      b(type, c.dims, isAlike ? Layout::even : plainLayout());
  Raw alpha(type, randomNumbers(type, 1)), beta(type, randomNumbers(type, 1));
  say("call", {which});
  if (which == 0) GA_Fill(c.handle, alpha.data());
  if (which == 1) GA_Zero(c.handle);
  if (which == 2) GA_Scale(c.handle, alpha.data());
  if (which == 3) GA_Copy(a.handle, c.handle);
  if (which == 4) GA_Add(alpha.data(), a.handle, beta.data(), b.handle, c.handle);
  if (which == 5) GA_Elem_multiply(a.handle, b.handle, c.handle);
  if (which == 6) GA_Elem_divide(a.handle, b.handle, c.handle);
  if (which == 7) GA_Abs_value(c.handle);
  if (which == 8) GA_Elem_maximum(a.handle, b.handle, c.handle);
  if (which == 9) GA_Elem_minimum(a.handle, b.handle, c.handle);
  if (which == 10) GA_Median(a.handle, b.handle, c.handle, c.handle);
  c.update(patchOf(c.dims).places(c.dims), [&](Number old, int at) {
    const Number x = a.values[at], y = b.values[at],
                 quotient = type == C_INT || type == C_LONG ? std::trunc((x / y).real()) : x / y;
    const double least = std::min(x.real(), y.real()), most = std::max(x.real(), y.real());
    return Numbers{alpha[0],
                   0,
                   old * alpha[0],
                   x,
                   alpha[0] * x + beta[0] * y,
                   x * y,
                   quotient,
                   std::abs(old),
                   most,
                   least,
                   std::clamp(old.real(), least, most)}[which];
  });
  c.verify();
}

void extremes() {
  Modelled a(type, randomExtents(between(1, 2)), plainLayout());
  double sum = 0, largest = 0, norm = 0;
  for (const Number number : a.values) {
    sum += std::abs(number);
    largest = std::max(largest, std::abs(number));
  }
  GA_Norm1(a.handle, &norm);
  REQUIRE(std::abs(norm / sum - 1) < 1e-4);
  GA_Norm_infinity(a.handle, &norm);
  REQUIRE(std::abs(norm / largest - 1) < 1e-6);
  if (isPortable && isComplex(type)) return;
  Raw value(type, Numbers(1));
  Ints index(a.ndim());
  NGA_Select_elem(a.handle, text("min"), value.data(), index.data());
  REQUIRE(keyOf(value[0]) == keyOf(std::ranges::min(a.values, {}, keyOf)) &&
          a.valuesOf({index, index})[0] == value[0]);
}

void matrices() {
  Modelled a(type, randomExtents(2), plainLayout());
  const int rows = a.dims[0], columns = a.dims[1];
  Modelled turned(type, {columns, rows}, plainLayout()), factors(type, {rows}, plainLayout());
  GA_Transpose(a.handle, turned.handle);
  turned.update(patchOf(turned.dims).places(turned.dims),
                [&](Number, int at) { return a.values[at % rows * columns + at / rows]; });
  turned.verify();
  GA_Scale_rows(a.handle, factors.handle);
  a.update(patchOf(a.dims).places(a.dims), [&](Number old, int at) {
    const Number factor = factors.values[at / columns];
    return Number(old.real() * factor.real(), old.imag() * factor.imag());
  });
  a.verify();

  Raw shift(type, randomNumbers(type, 1));
  GA_Shift_diagonal(a.handle, shift.data());
  a.update(patchOf(a.dims).places(a.dims),
           [&](Number old, int at) { return old + (at / columns == at % columns ? shift[0] : 0); });
  a.verify();
}

void products() {
  if (type == C_INT || type == C_LONG) type = C_DBL;
  const int m = between(2, 70), n = between(2, 70), k = between(2, 40), top = between(0, 2),
            left = between(0, 2);
  const bool turnsA = between(0, 1) != 0, turnsB = between(0, 1) != 0;
  Modelled a(type, turnsA ? Ints{k + left, m + top} : Ints{m + top, k + left}, plainLayout());
  Modelled b(type, turnsB ? Ints{n, k} : Ints{k, n}, plainLayout()), c(type, {m + 1, n + 2}, plainLayout());
  Raw alpha(type, randomNumbers(type, 1)),
      beta(type, between(0, 2) == 0 ? Numbers(1) : randomNumbers(type, 1));
  Patch inA{{top, left}, {top + m - 1, left + k - 1}}, inB = patchOf({k, n}), inC = c.randomPatch({m, n});
  const char ta = turnsA ? 't' : 'n', tb = turnsB ? 'T' : 'N';
  if (type == C_DBL && between(0, 1) == 0) {
    inA = patchOf({m, k});
    inC = patchOf({m, n});
    GA_Dgemm(ta, tb, m, n, k, alpha[0].real(), a.handle, b.handle, beta[0].real(), c.handle);
  } else {
    NGA_Matmul_patch(ta, tb, alpha.data(), beta.data(), a.handle, inA.lo.data(), inA.hi.data(), b.handle,
                     inB.lo.data(), inB.hi.data(), c.handle, inC.lo.data(), inC.hi.data());
  }
  const auto element = [](const Modelled& matrix, bool turns, int row, int column) {
    return matrix.values[turns ? column * matrix.dims[1] + row : row * matrix.dims[1] + column];
  };
  c.update(inC.places(c.dims), [&](Number old, int at) {
    Number sum;
    for (int inner = 0; inner < k; ++inner)
      sum += element(a, turnsA, inA.lo[0] + at / n, inA.lo[1] + inner) * element(b, turnsB, inner, at % n);
    return alpha[0] * sum + beta[0] * old;
  });
  c.verify();
}

void printing() {
  Modelled a(type, Ints(between(1, 3), between(2, 7)), Layout::even);
  Patch patch = a.randomPatch();
  GA_Print_distribution(a.handle);
  NGA_Print_patch(a.handle, patch.lo.data(), patch.hi.data(), between(0, 1));
}

}  // namespace
}  // namespace adsm::test

int main(int argc, char** argv) {
  using namespace adsm::test;
  MPI_Init(&argc, &argv);
  GA_Initialize();
  REQUIRE(argc >= 3 && MA_init(C_DBL, 1 << 22, 1 << 22));
  isPortable = argc > 3;
  const std::vector<Step> steps{
      {"inquiry", inquiry},         {"access", access},          {"one-sided", oneSided},
      {"one-sided", oneSided},      {"elements", elements},      {"ghosts", ghosts},
      {"patches", patchArithmetic}, {"arrays", wholeArithmetic}, {"extremes", extremes},
      {"matrices", matrices},       {"products", products},      {"printing", printing}};
  const int seed = std::atoi(argv[2]);
  for (int round = seed; round < seed + std::atoi(argv[1]); ++round) {
    for (std::size_t step = 0; step < steps.size(); ++step) {
      const std::string name = std::string(steps[step].name) + " of seed " + std::to_string(round);
      currentStep = name.c_str();
      sameOnAllRanks.seed(round * steps.size() + step);
      type = Ints{C_INT, C_LONG, C_FLOAT, C_DBL, C_SCPL, C_DCPL}[between(0, 5)];
      steps[step].run();
    }
  }
  GA_Terminate();
  MPI_Finalize();
}
