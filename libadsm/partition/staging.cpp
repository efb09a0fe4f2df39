#include "libadsm/partition/staging.hpp"

#include <utility>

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

std::vector<int> axesOf(const Survey& survey) {
  return survey.byIteration() ? std::vector{iterationAxis} : std::vector{2, 1, 0};
}

// Leaves the plan as it is unless `accepts` takes every part.
bool cutIntoRounds(LaunchPlan& plan, std::span<const Piece> pieces, const Survey& survey, int axis,
                   std::uint32_t rounds, const std::function<bool(const Part&)>& accepts) {
  std::vector<Part> parts;
  StridedSet touched, written;
  std::vector<int> counted(pieces.size());
  for (std::uint32_t round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < pieces.size(); ++index) {
      const double from = round / static_cast<double>(rounds), to = (round + 1) / static_cast<double>(rounds);
      std::optional<Part> part = sliceOf(plan.parts[index], pieces[index], survey, axis, from, to);
      if (!part) continue;
      if (!accepts(*part)) return false;
      if (survey.byIteration()) {
        // Each round starts its threads afresh.
        if (plan.goesOutside || written.overlaps(part->touched) || touched.overlaps(part->written))
          return false;
        touched = touched | part->touched;
        written = written | part->written;
        part->threadBlocks = std::exchange(counted[index], 1) == 0 ? plan.parts[index].threadBlocks : 0;
      }
      part->round = round;
      parts.push_back(std::move(*part));
    }
  }
  plan.parts = std::move(parts);
  return true;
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
  // Rounds that fill the memory would evict all that the next sweep could have found there.
  constexpr std::uint32_t mostRefinement = 32;
  if (!canBeStaged(plan, survey)) return false;
  const auto fits = [&](const Part& part) { return model.fits({.parts = {part}}); };
  for (std::uint32_t rounds = 2; rounds <= mostRounds; rounds *= 2) {
    for (const int axis : axesOf(survey)) {
      const std::uint64_t extent = survey.extent(pieces.front(), axis);
      LaunchPlan coarse = plan;
      if (extent <= rounds / 2 || !cutIntoRounds(coarse, pieces, survey, axis, rounds, fits)) continue;

      const auto memoryAt = [&](std::uint32_t count) {
        const std::optional<Part> middle =
            sliceOf(plan.parts.front(), pieces.front(), survey, axis, 0.5, 0.5 + 1.0 / count);
        return model.memoryFor((middle ? *middle : plan.parts.front()).touched);
      };
      std::uint32_t fine = rounds;
      while (2 * fine <= std::min<std::uint64_t>({extent, mostRounds, rounds * mostRefinement}) &&
             8 * memoryAt(2 * fine) <= 7 * memoryAt(fine)) {
        fine *= 2;
      }
      if (fine == rounds || !cutIntoRounds(plan, pieces, survey, axis, fine, fits)) plan = std::move(coarse);
      return true;
    }
  }
  return false;
}

void pipeline(LaunchPlan& plan, std::span<const Piece> pieces, const Survey& survey, const CostModel& model) {
  constexpr std::uint64_t mostRounds = 16, fewestBytes = 4 << 20;
  constexpr std::uint64_t fewestThreadBlocks = 2048;  // in a round, or its last wave would leave much idle
  if (!canBeStaged(plan, survey)) return;
  const Part& first = plan.parts.front();
  const std::uint64_t bytes = first.touched.bytes();
  const std::uint64_t most =
      std::min({mostRounds, bytes / fewestBytes,
                survey.byIteration() ? mostRounds : first.threadBlocks / fewestThreadBlocks});
  // A round that needs most of the data, or needs it in shreds, would only add calls.
  const auto isSmall = [&](const Part& part) {
    const std::uint64_t memory = model.memoryFor(part.touched);
    return part.device != first.device || 4 * memory <= 3 * model.memoryFor(first.touched);
  };
  for (const int axis : axesOf(survey)) {
    const std::uint64_t rounds = std::min(most, survey.extent(pieces.front(), axis));
    if (rounds >= 2 && cutIntoRounds(plan, pieces, survey, axis, rounds, isSmall)) return;
  }
}

}  // namespace adsm::partition
