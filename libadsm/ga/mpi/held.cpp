#include "libadsm/ga/mpi/held.hpp"

#include <algorithm>
#include <cstdio>
#include <span>

namespace adsm::ga::mpi {
namespace {

// Each scope costs system calls, so a buffer has few, and small gaps are opened with what surrounds them.
constexpr long mostScopes = 128, smallGap = 64 << 10, page = 4 << 10;

const void* pointerTo(MPI_Aint address) {
  return reinterpret_cast<const void*>(address);
}

MPI_Aint extentOf(MPI_Datatype type) {
  MPI_Aint lowerBound = 0, extent = 0;
  PMPI_Type_get_extent(type, &lowerBound, &extent);
  return extent;
}

// The arguments that a derived type was made with.
struct Recipe {
  explicit Recipe(MPI_Datatype type) {
    int integerCount = 0, addressCount = 0, typeCount = 0;
    PMPI_Type_get_envelope(type, &integerCount, &addressCount, &typeCount, &combiner);
    if (combiner == MPI_COMBINER_NAMED) return;
    integers.resize(integerCount);
    addresses.resize(addressCount);
    types.resize(typeCount);
    PMPI_Type_get_contents(type, integerCount, addressCount, typeCount, integers.data(), addresses.data(),
                           types.data());
  }
  ~Recipe() {
    for (MPI_Datatype& type : types) {
      int unused = 0, kind = 0;
      PMPI_Type_get_envelope(type, &unused, &unused, &unused, &kind);
      if (kind != MPI_COMBINER_NAMED) PMPI_Type_free(&type);
    }
  }
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers;
  std::vector<MPI_Aint> addresses;
  std::vector<MPI_Datatype> types;
};

}  // namespace

Held& Held::add(const void* buffer, MPI_Aint offset, long count, MPI_Datatype type, adsmAccess_t access) {
  if (buffer != MPI_IN_PLACE && count > 0 && type != MPI_DATATYPE_NULL && type != MPI_Datatype{}) {
    cover(reinterpret_cast<MPI_Aint>(buffer) + offset, count, type, access);
  }
  return *this;
}

Held& Held::add(const void* buffer, int parts, const int* counts, const int* displacements, MPI_Datatype type,
                adsmAccess_t access) {
  if (parts == 0 || buffer == MPI_IN_PLACE || counts == nullptr || displacements == nullptr ||
      type == MPI_DATATYPE_NULL)
    return *this;
  const MPI_Aint extent = extentOf(type);
  for (int part = 0; part < parts; ++part)
    add(buffer, displacements[part] * extent, counts[part], type, access);
  return *this;
}

// A type may join several objects, by addresses, so its parts are looked at one by one. What repeats many
// times at a fixed stride is an array, and so one object.
void Held::cover(MPI_Aint origin, long count, MPI_Datatype type, adsmAccess_t access) {
  MPI_Aint lowest = 0, reach = 0;
  PMPI_Type_get_true_extent(type, &lowest, &reach);
  if (count <= 0 || reach <= 0) return;
  const MPI_Aint stride = count > 1 ? extentOf(type) : 0, travel = (count - 1) * stride;
  const Piece span{origin + lowest + std::min<MPI_Aint>(travel, 0),
                   origin + lowest + reach + std::max<MPI_Aint>(travel, 0), access};
  if (adsmMayBeShared(pointerTo(span.begin), span.end - span.begin) == 0) return;

  if (count == 1) {
    if (!coverParts(origin, type, access)) pieces_.push_back(span);
  } else if (count <= mostScopes && std::abs(stride) > reach + smallGap) {
    for (long index = 0; index < count; ++index) cover(origin + index * stride, 1, type, access);
  } else if (reach <= std::abs(stride)) {
    pieces_.push_back(span);
  } else {
    // The elements interleave, as the columns of a matrix do, or as a structure of arrays does.
    const std::size_t first = pieces_.size();
    cover(origin, 1, type, access);
    for (Piece& piece : std::span(pieces_).subspan(first)) (travel < 0 ? piece.begin : piece.end) += travel;
  }
}

bool Held::coverParts(MPI_Aint origin, MPI_Datatype type, adsmAccess_t access) {
  const Recipe recipe(type);
  if (recipe.types.empty()) return false;
  const auto& [combiner, integers, addresses, types] = recipe;
  const MPI_Aint extent = extentOf(types[0]);
  const auto each = [&](const auto& offsetOf, const auto& lengthOf) {
    for (int part = 0; part < recipe.integers[0]; ++part) {
      cover(origin + offsetOf(part), lengthOf(part),
            recipe.types[recipe.combiner == MPI_COMBINER_STRUCT ? part : 0], access);
    }
    return true;
  };
  const int* numbers = integers.data();
  const auto address = [&recipe](int part) { return recipe.addresses[part]; };
  const auto ownLength = [=](int part) { return numbers[1 + part]; };
  const auto sameLength = [=](int) { return numbers[1]; };
  switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: cover(origin, 1, types[0], access); return true;
    case MPI_COMBINER_CONTIGUOUS: cover(origin, integers[0], types[0], access); return true;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: {
      const MPI_Aint stride = combiner == MPI_COMBINER_VECTOR ? integers[2] * extent : addresses[0];
      return integers[0] <= mostScopes && each([=](int part) { return part * stride; }, sameLength);
    }
    case MPI_COMBINER_INDEXED:
      return each([=](int part) { return numbers[1 + numbers[0] + part] * extent; }, ownLength);
    case MPI_COMBINER_INDEXED_BLOCK:
      return each([=](int part) { return numbers[2 + part] * extent; }, sameLength);
    case MPI_COMBINER_HINDEXED_BLOCK: return each(address, sameLength);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT: return each(address, ownLength);
    default: return false;
  }
}

adsmError_t Held::open() {
  const auto begin = [&](Piece piece) {
    const adsmError_t error =
        adsmHostAccessBegin(pointerTo(piece.begin), piece.end - piece.begin, piece.access);
    if (error == adsmSuccess) opened_.push_back(pointerTo(piece.begin));
    return error;
  };
  // Neighbours share a scope. If they turn out to lie in different allocations, the halves are tried.
  const auto openRun = [&](const auto& self, std::span<const Piece> run) -> adsmError_t {
    const adsmError_t error =
        begin({run.front().begin, std::ranges::max(run, {}, &Piece::end).end, run.front().access});
    if (error != adsmErrorInvalidValue || run.size() == 1) return error;
    const adsmError_t first = self(self, run.first(run.size() / 2));
    return first != adsmSuccess ? first : self(self, run.subspan(run.size() / 2));
  };
  std::ranges::sort(pieces_, {}, [](const Piece& piece) { return std::pair(piece.access, piece.begin); });
  const long widestGap =
      std::ssize(pieces_) <= mostScopes
          ? page
          : std::max(smallGap, std::abs(pieces_.back().end - pieces_.front().begin) / mostScopes);
  for (auto first = pieces_.begin(); first != pieces_.end();) {
    const auto last = std::adjacent_find(first, pieces_.end(), [&](const Piece& a, const Piece& b) {
      return a.access != b.access || b.begin - a.end > widestGap;
    });
    const auto end = last == pieces_.end() ? last : last + 1;
    if (const adsmError_t error = openRun(openRun, {first, end}); error != adsmSuccess) {
      close();
      return error;
    }
    first = end;
  }
  return adsmSuccess;
}

void Held::close() {
  for (const void* pointer : opened_) adsmHostAccessEnd(pointer);
  opened_.clear();
}

int refuse(const char* call, adsmError_t error, MPI_Comm communicator) {
  std::fprintf(stderr, "adsm-ga: %s: %s\n", call, adsmGetErrorString(error));
  PMPI_Comm_call_errhandler(communicator, MPI_ERR_BUFFER);
  return MPI_ERR_BUFFER;
}

}  // namespace adsm::ga::mpi
