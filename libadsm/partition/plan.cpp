#include "libadsm/partition/plan.hpp"

#include <bit>

#include "libadsm/partition/cover.hpp"
#include "libadsm/partition/ladder.hpp"
#include "libadsm/partition/staging.hpp"

namespace adsm::partition {
namespace {

// `groups` slices along one axis, each of which is cut again along another if it has several devices.
struct Shape {
  int axis = 0;
  std::size_t groups = 0;
  int innerAxis = 0;
};

struct Candidate {
  LaunchPlan plan;
  std::vector<Piece> pieces;
  Shape shape;
  bool fits = false;
};

// Why the whole grid must run as one launch of the driver, or else on one device.
std::string whyUndivided(const PlanRequest& request) {
  if (request.cooperative) return "it is a cooperative launch";
  if (!request.useFootprints) return "ADSM_FOOTPRINTS is off";
  return request.form->traits().unsplittable;
}

std::string whyOneDevice(const PlanRequest& request, bool goesOutside) {
  if (std::string cause = whyUndivided(request); !cause.empty()) return cause;
  if (request.form->traits().usesTextures && !request.texturesArePortable)
    return "it uses surfaces, or textures that only the first device has";
  if (request.form->traits().prints) return "it calls printf";
  if (goesOutside && !request.outsideIsPortable) return "it may use memory that only the first device has";
  if (request.mode == SplitMode::never) return "splitting is turned off";
  return request.devices.size() == 1 ? "it has only one device" : "";
}

bool staysOnFirst(const PlanRequest& request, const LaunchPlan& plan) {
  const analysis::KernelTraits& traits = request.form->traits();
  return (plan.goesOutside && !request.outsideIsPortable) || traits.usesTextures || traits.prints ||
         !traits.unsplittable.empty();
}

class Planner {
 public:
  explicit Planner(const PlanRequest& request) : request_(request), byBlock_(request, false) {}
  Plans plan();

 private:
  void findAllocations();
  const Survey* surveyFor(int axis);
  Candidate onOneDevice(const Survey& survey) const;
  std::vector<Shape> shapesFor(std::size_t devices);
  std::optional<Candidate> tryCut(Shape shape, const std::vector<DeviceModel>& devices, bool saveMemory);
  const Candidate& keep(Candidate candidate);
  void search(bool saveMemory);
  bool anyFits() const { return std::ranges::any_of(candidates_, &Candidate::fits); }
  std::optional<LaunchPlan> inRounds(const Candidate& single);
  std::vector<LaunchPlan> shortlist(Candidate single);

  const PlanRequest& request_;
  Survey byBlock_;
  std::optional<Survey> byIteration_;
  std::vector<Allocation> allocations_;
  std::optional<CostModel> model_;
  std::vector<Candidate> candidates_;  // on several devices, the fastest first
  Explanation refusal_;                // of the first cut that was not safe
};

void Planner::findAllocations() {
  for (const Range span : byBlock_.whole().touched.spans() & request_.arena()) {
    if (!allocations_.empty() && span.end <= allocations_.back().bytes.end) continue;
    for (const Allocation& allocation : request_.allocationsIn(span)) {
      if (allocations_.empty() || allocations_.back() != allocation) allocations_.push_back(allocation);
    }
  }
  model_.emplace(request_, bytesOf(allocations_), allocations_.size());
}

const Survey* Planner::surveyFor(int axis) {
  if (axis != iterationAxis) return &byBlock_;
  if (!byIteration_ && request_.form->byIteration() != nullptr) byIteration_.emplace(request_, true);
  return byIteration_ ? &*byIteration_ : nullptr;
}

Candidate Planner::onOneDevice(const Survey& survey) const {
  const Share& whole = survey.whole();
  Candidate single{survey.emptyPlan(), {whole.piece}};
  LaunchPlan& plan = single.plan;
  plan.parts = {survey.partFor(whole, request_.devices.front().index)};
  plan.overwritten = (coreOf(whole.must) & StridedSet(request_.arena())) - whole.read;

  const std::uint64_t memory = model_->memoryFor(plan.parts.front().touched);
  std::vector<DeviceModel> roomy;
  for (const DeviceModel& device :
       std::span(request_.devices).first(staysOnFirst(request_, plan) ? 1 : request_.devices.size())) {
    if (memory > device.memoryBytes) continue;
    roomy.push_back(device);
    plan.standIns |= 1U << device.index;
  }
  single.fits = !roomy.empty();
  if (single.fits) plan.parts.front().device = bestDevices(roomy, 1).front().index;
  return single;
}

// Those that most often are best come first.
std::vector<Shape> Planner::shapesFor(std::size_t devices) {
  const ptx::Dim3 grid = request_.values.grid;
  std::vector<Shape> shapes;
  for (int axis = 2; axis >= 0; --axis) {
    if (grid[axis] > 1) shapes.push_back({axis, devices});
  }
  // One thread block stays whole.
  if (!shapes.empty()) shapes.push_back({iterationAxis, devices});
  for (std::size_t groups = devices / 2; groups >= 2; --groups) {
    for (const auto& [outer, inner] : {std::pair(2, 1), std::pair(1, 0), std::pair(2, 0)}) {
      if (devices % groups == 0 && grid[outer] > 1 && grid[inner] > 1)
        shapes.push_back({outer, groups, inner});
    }
  }
  return shapes;
}

std::optional<Candidate> Planner::tryCut(Shape shape, const std::vector<DeviceModel>& devices,
                                         bool saveMemory) {
  const Survey* survey = surveyFor(shape.axis);
  if (survey == nullptr) return std::nullopt;
  std::vector<double> before{0};  // the weight of the devices before each
  for (const DeviceModel& device : devices)
    before.push_back(before.back() + (saveMemory ? static_cast<double>(device.memoryBytes) : device.speed));
  const auto sliceFor = [&](const Piece& piece, int axis, Range group, Range all) {
    const auto at = [&](std::size_t index) {
      return (before[index] - before[all.begin]) / (before[all.end] - before[all.begin]);
    };
    return survey->slice(piece, axis, at(group.begin), at(group.end));
  };

  Cut cut{.saveMemory = saveMemory};
  Candidate candidate{.shape = shape};
  const std::size_t groupSize = devices.size() / shape.groups;
  std::uint32_t slabs = 0;
  for (Range group{0, groupSize}; group.end <= devices.size(); group = {group.end, group.end + groupSize}) {
    const std::optional<Piece> slab = sliceFor(survey->whole().piece, shape.axis, group, {0, devices.size()});
    slabs += slab ? 1 : 0;
    for (std::size_t index = group.begin; slab && index < group.end; ++index) {
      const std::optional<Piece> piece = sliceFor(*slab, shape.innerAxis, {index, index + 1}, group);
      if (!piece) continue;
      candidate.pieces.push_back(*piece);
      cut.shares.push_back(survey->shareOf(*piece));
      cut.devices.push_back(devices[index]);
    }
  }
  const auto isIdle = [](const Share& share) { return share.written.empty(); };
  if (cut.shares.size() < 2 || (survey->byIteration() && std::ranges::any_of(cut.shares, isIdle)))
    return std::nullopt;

  LaunchPlan& plan = candidate.plan = climbLadder(request_, *survey, cut, allocations_);
  if (plan.parts.empty()) {
    if (refusal_.obstacle.empty() && !survey->byIteration()) refusal_ = plan.why;
    return std::nullopt;
  }
  if (survey->byIteration()) {
    plan.why.byIteration = true;
    const std::uint64_t blocks = request_.values.grid.volume(), count = plan.parts.size();
    for (std::size_t index = 0; index < count; ++index)
      plan.parts[index].threadBlocks = (blocks + index) / count;
  } else {
    plan.why.tiles[shape.innerAxis] = static_cast<std::uint32_t>(plan.parts.size()) / slabs;
    plan.why.tiles[shape.axis] = slabs;
  }
  model_->price(plan);
  candidate.fits = model_->fits(plan);
  return candidate;
}

const Candidate& Planner::keep(Candidate candidate) {
  const auto secondsOf = [](const Candidate& each) { return each.plan.seconds; };
  const auto slower = std::ranges::upper_bound(candidates_, secondsOf(candidate), {}, secondsOf);
  return *candidates_.insert(slower, std::move(candidate));
}

void Planner::search(bool saveMemory) {
  const std::size_t count = request_.devices.size();
  std::optional<Shape> bestSlabs;
  double bestSeconds = 0;
  for (const Shape shape : shapesFor(count)) {
    std::optional<Candidate> candidate = tryCut(shape, request_.devices, saveMemory);
    if (!candidate) continue;
    const Candidate& kept = keep(std::move(*candidate));
    const LaunchPlan& plan = kept.plan;
    if (shape.groups == count && (!bestSlabs || plan.seconds < bestSeconds)) {
      bestSlabs = shape;
      bestSeconds = plan.seconds;
    }
    if (kept.fits && model_->isIdeal(plan)) break;
  }
  if (request_.mode != SplitMode::automatic || !bestSlabs || saveMemory) return;
  for (std::size_t fewer = std::bit_floor(count - 1); fewer >= 2; fewer /= 2) {
    if (auto candidate = tryCut({bestSlabs->axis, fewer}, bestDevices(request_.devices, fewer), false))
      keep(std::move(*candidate));
  }
}

// The last resort, since the data then passes through the host.
std::optional<LaunchPlan> Planner::inRounds(const Candidate& single) {
  if (!whyUndivided(request_).empty()) return std::nullopt;
  candidates_.push_back(single);
  for (Candidate& candidate : candidates_) {
    if (fitInRounds(candidate.plan, candidate.pieces, *surveyFor(candidate.shape.axis), *model_))
      return std::move(candidate.plan);
  }
  const Survey* survey = surveyFor(iterationAxis);
  if (survey == nullptr) return std::nullopt;
  Candidate looped = onOneDevice(*survey);
  if (!fitInRounds(looped.plan, looped.pieces, *survey, *model_)) return std::nullopt;
  looped.plan.why = single.plan.why;
  return std::move(looped.plan);
}

std::vector<LaunchPlan> Planner::shortlist(Candidate single) {
  constexpr std::size_t mostKept = 4;
  std::erase_if(candidates_, [](const Candidate& each) { return !each.fits; });
  if (request_.mode == SplitMode::always) {
    std::uint32_t most = 0;
    for (const Candidate& each : candidates_) most = std::max(most, each.plan.why.devices);
    std::erase_if(candidates_, [&](const Candidate& each) { return each.plan.why.devices < most; });
  }
  candidates_.resize(std::min(candidates_.size(), mostKept));

  if (candidates_.empty() || (single.fits && request_.mode != SplitMode::always)) {
    model_->price(single.plan);
    const auto slower = std::ranges::lower_bound(candidates_, single.plan.seconds, {},
                                                 [](const Candidate& each) { return each.plan.seconds; });
    candidates_.insert(slower, std::move(single));
  }

  std::vector<LaunchPlan> plans;
  for (auto& [plan, pieces, shape, fits] : candidates_) {
    if (request_.pipelined == plans.size() && whyUndivided(request_).empty()) {
      pipeline(plan, pieces, *surveyFor(shape.axis), *model_);
    } else if (plan.parts.size() > 1 && plan.why.tiles[shape.axis % 3] == plan.parts.size()) {
      overlapHalos(plan, pieces, shape.axis, byBlock_, *model_);
    }
    plans.push_back(std::move(plan));
  }
  return plans;
}

Plans Planner::plan() {
  // Most launches are decided without a look at the allocations, and their plans then outlast any of those.
  model_.emplace(request_, StridedSet(request_.arena()), 0);
  Candidate single = onOneDevice(byBlock_);
  std::string cause = whyOneDevice(request_, single.plan.goesOutside);
  const bool anyDevice = cause.empty();
  const bool tiny = request_.mode == SplitMode::automatic && model_->isTiny(single.plan.parts.front());
  if (!single.fits || (anyDevice && !tiny)) {
    findAllocations();
    single = onOneDevice(byBlock_);
    if (anyDevice) search(false);
    if (anyDevice && !single.fits && !anyFits()) search(true);
  }

  Explanation& why = single.plan.why;
  if (!anyDevice) {
    why.obstacle = std::move(cause);
  } else if (request_.values.grid.volume() == 1) {
    why.obstacle = "it has only one thread block";
  } else if (candidates_.empty() && !refusal_.obstacle.empty()) {
    why = refusal_;
  } else {
    why.obstacle = candidates_.empty() || anyFits() ? "a split would not make it faster"
                                                    : "a split would not fit in the devices' memory";
  }
  if (single.fits || anyFits()) return {shortlist(std::move(single)), true, byBlock_.pointers()};
  return {{inRounds(single).value_or(single.plan)}, false, byBlock_.pointers()};
}

}  // namespace

// For small ones, a launch for each would take longer than the work.
std::uint64_t LaunchPlan::Merge::copiesAtOnce() const {
  constexpr std::uint64_t largestSmall = 64 << 10;
  return bytes.size() <= largestSmall ? std::max(std::popcount(others), 1) : 1;
}

std::uint64_t LaunchPlan::scratchBytes(int device) const {
  std::uint64_t twins = 0, arriving = 0;
  for (const Merge& merge : merges) {
    const std::uint64_t bytes = merge.owner == device ? roundUp(merge.bytes.size(), layoutGrain) : 0;
    twins += merge.combiner.operation == Combiner::Operation::store ? bytes : 0;
    arriving = std::max(arriving, bytes * merge.copiesAtOnce());
  }
  return twins + arriving;
}

Plans makePlans(const PlanRequest& request) {
  if (request.hintedDevices != 0) {
    PlanRequest confined = request;
    std::erase_if(confined.devices, [&](const DeviceModel& device) {
      return (request.hintedDevices >> device.index & 1) == 0;
    });
    Plans plans = Planner(confined).plan();
    if (plans.fit && !staysOnFirst(request, plans.choices.front())) return plans;
  }
  return Planner(request).plan();
}

}  // namespace adsm::partition
