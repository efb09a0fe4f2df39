// What the pieces of one launch touch: the analysis's footprints, as sets, for one form of a kernel.
#pragma once

#include <map>

#include "libadsm/partition/plan.hpp"

namespace adsm::partition {

// Some of a launch's work: a box of thread blocks and, in a kernel that is cut by iteration, a range of the
// iterations of each loop.
struct Piece {
  analysis::Box box;
  std::vector<Range> iterations;
  double fraction = 1;  // of the launch
};

// Beside the grid's three.
inline constexpr int iterationAxis = 3;

// One instruction's accesses. Addresses outside the arena are kept.
struct Touch {
  std::optional<ptx::Site> site;
  AccessKind kind;
  bool reads = false, writes = false;
  StridedSet may;
  double executions = 0;
};

struct Share {
  Piece piece;
  std::vector<Touch> touches;
  StridedSet touched, read, written;
  std::vector<analysis::StridedRange> must;
  double instructions = 0;
};

class Survey {
 public:
  Survey(const PlanRequest& request, bool byIteration);

  const KernelForm& form() const { return form_; }
  bool byIteration() const { return &form_ != request_.form; }
  const Share& whole() const { return whole_; }
  const std::vector<std::uint64_t>& pointers() const { return pointers_; }

  std::uint64_t extent(const Piece& piece, int axis) const;
  // The work of `piece` between two fractions of an axis; none if that is no work.
  std::optional<Piece> slice(Piece piece, int axis, double from, double to) const;
  Share shareOf(const Piece& piece) const { return shareOf(piece, footprintOf(piece)); }

  // A plan with no part yet.
  LaunchPlan emptyPlan() const;
  LaunchPlan::Part partFor(const Share& share, int device) const;

 private:
  analysis::Footprint footprintOf(const Piece& piece) const;
  Share shareOf(const Piece& piece, const analysis::Footprint& footprint) const;
  std::optional<RangeSet> limitOf(const analysis::Access& access) const;
  void confine(const analysis::Footprint& whole);
  void countIterations(const analysis::Footprint& whole);

  const PlanRequest& request_;
  const KernelForm& form_;
  std::map<ptx::Site, RangeSet> confined_;  // accesses that are range-checked, and what each may touch
  std::vector<std::uint64_t> trips_;        // of each loop that is cut
  std::size_t longestLoop_ = 0;
  std::vector<std::uint64_t> pointers_;
  Share whole_;
};

}  // namespace adsm::partition
