// Collective operations on whole arrays and patches. Each rank works on what it owns, where that is.
#pragma once

#include <optional>
#include <vector>

#include "libadsm/ga/section.hpp"

namespace adsm::ga {

// Operands need only have the same number of elements: they pair up in C's order.
void map(Map map, const Section& output, std::vector<Section> inputs, Scalar alpha = {}, Scalar beta = {});
// The same with no checks and no syncs, for inputs that the output does not overlap.
void mapOwnPart(Map map, const Section& output, const std::vector<Section>& inputs, Scalar alpha = {},
                Scalar beta = {});
void copy(const Section& to, const Section& from);  // their groups may differ
void fillWithGhosts(Array& array, Scalar value);

struct Reduced {
  Scalar value;
  long count;   // of zeros
  Index index;  // of an extreme
};
Reduced fold(Fold fold, const Section& section, const std::optional<Section>& second = std::nullopt);

// Sections of two dimensions: result = alpha * left * right + beta * result.
void multiply(const Section& result, Section left, Section right, Scalar alpha, Scalar beta);

// Fills the ghost cells on one side, from where their periodic images lie. -1 and 1 are before and after the
// patch, and 0 its own extent; `wide` is that with the ghost cells on both sides.
inline constexpr long wide = 2;
void startGhostUpdate(Array& array, const Index& side, Pending& pending);
void startGhostUpdate(Array& array, Pending& pending);  // on all sides

void requireSameType(const Array& a, const Array& b);
void requireSameGroup(const Array& a, const Array& b);
void requireSameShape(const Array& a, const Array& b);
// Makes `input` a temporary copy, which the result holds, if writing the output would change it.
TemporaryArray setAside(Section& input, const Section& output);

}  // namespace adsm::ga
