#include "libadsm/partition/staging.hpp"

namespace adsm::partition {
namespace {

using Part = LaunchPlan::Part;

// Parts that run in turn could wait for each other for ever, and would need their merges in turn too.
bool canBeStaged(const LaunchPlan& plan, const Survey& survey) {
  const auto waits = [](const Touch& touch) { return touch.kind.signals && !touch.kind.reduction; };
  return plan.merges.empty() && plan.routes.empty() && !survey.form().fence() &&
         std::ranges::none_of(survey.whole().touches, waits);
}

// It stays inside its parent, which the ladder has kept apart from the other devices.
std::optional<Part> sliceOf(const Part& parent, const Piece& piece, const Survey& survey, int axis,
                            double from, double to) {
  const std::optional<Piece> slice = survey.slice(piece, axis, from, to);
  if (!slice) return std::nullopt;
  Part part = survey.partFor(survey.shareOf(*slice), parent.device);
  part.touched = part.touched & parent.touched;
  part.written = part.written & parent.written;
  return part;
}

}  // namespace

void overlapHalos(LaunchPlan& plan, std::span<const Piece> pieces, int axis, const Survey& survey,
                  const CostModel& model) {
  constexpr double subLaunchesToHide = 4;
  constexpr std::uint64_t thickestEdge = 8;
  if (survey.byIteration() || !canBeStaged(plan, survey)) return;
  std::vector<Part> interiors, edges;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const Part& part = plan.parts[index];
    Part interior = part;
    StridedSet shared;
    for (const Part& other : plan.parts) {
      if (&other != &part) shared = shared | (other.touched & part.touched);
    }
    // Edges grow for as long as that takes shared bytes away from the interior.
    const std::uint64_t extent = survey.extent(pieces[index], axis);
    double from = 0, to = 1;
    for (std::uint64_t edge = 1; edge <= thickestEdge && 4 * edge <= extent && !shared.empty(); edge *= 2) {
      if (model.secondsFor(part) < subLaunchesToHide * secondsPerSubLaunch) break;
      const double fraction = static_cast<double>(edge) / static_cast<double>(extent);
      const double low = index == 0 ? 0 : fraction, high = index + 1 == pieces.size() ? 1 : 1 - fraction;
      std::optional<Part> inner = sliceOf(part, pieces[index], survey, axis, low, high);
      if (!inner || (shared - inner->touched).empty()) break;
      shared = shared & inner->touched;
      interior = std::move(*inner);
      from = low;
      to = high;
    }
    interiors.push_back(std::move(interior));
    for (const auto& [low, high] : {std::pair(0.0, from), std::pair(to, 1.0)}) {
      if (auto edge = sliceOf(part, pieces[index], survey, axis, low, high))
        edges.push_back(std::move(*edge));
    }
  }
  plan.parts = std::move(interiors);
  plan.parts.insert(plan.parts.end(), edges.begin(), edges.end());
}

bool fitInRounds(LaunchPlan& plan, std::span<const Piece> pieces, const Survey& survey,
                 const CostModel& model) {
  constexpr std::uint32_t mostRounds = 1024;
  if (!canBeStaged(plan, survey)) return false;
  const auto tryRounds = [&](int axis, std::uint32_t rounds) {
    LaunchPlan staged = plan;
    staged.parts.clear();
    StridedSet touched, written;
    for (std::uint32_t round = 0; round < rounds; ++round) {
      for (std::size_t index = 0; index < pieces.size(); ++index) {
        const double from = round / static_cast<double>(rounds),
                     to = (round + 1) / static_cast<double>(rounds);
        std::optional<Part> part = sliceOf(plan.parts[index], pieces[index], survey, axis, from, to);
        if (!part) continue;
        if (!model.fits({.parts = {*part}})) return false;
        if (survey.byIteration()) {
          // Each round starts its threads afresh.
          if (plan.goesOutside || written.overlaps(part->touched) || touched.overlaps(part->written))
            return false;
          touched = touched | part->touched;
          written = written | part->written;
          part->threadBlocks = round + 1 == rounds ? plan.parts[index].threadBlocks : 0;
        }
        part->round = round;
        staged.parts.push_back(std::move(*part));
      }
    }
    plan = std::move(staged);
    return true;
  };
  const std::vector<int> axes = survey.byIteration() ? std::vector{iterationAxis} : std::vector{2, 1, 0};
  for (std::uint32_t rounds = 2; rounds <= mostRounds; rounds *= 2) {
    for (const int axis : axes) {
      if (survey.extent(pieces.front(), axis) > rounds / 2 && tryRounds(axis, rounds)) return true;
    }
  }
  return false;
}

}  // namespace adsm::partition
