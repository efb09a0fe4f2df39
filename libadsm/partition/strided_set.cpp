#include "libadsm/partition/strided_set.hpp"

namespace adsm::partition {

StridedSet::StridedSet(const RangeSet& ranges) {
  for (const Range range : ranges) add(range);
}

StridedSet::StridedSet(const analysis::StridedRange& nested) {
  StridedSet shape(Range{0, nested.length});
  for (const auto [stride, count] : nested.steps)
    shape = repeated({0, stride * (count - 1) + shape.hull().end}, 0, stride, shape);
  addMoved(shape, shape.hull(), nested.start);
}

StridedSet StridedSet::unionOf(std::vector<StridedSet> sets) {
  for (std::size_t step = 1; step < sets.size(); step *= 2) {
    for (std::size_t index = 0; index + step < sets.size(); index += 2 * step)
      sets[index] = sets[index] | sets[index + step];
  }
  return sets.empty() ? StridedSet() : std::move(sets.front());
}

// `pattern` stands at `origin`, and at each multiple of the pitch from there.
StridedSet StridedSet::repeated(Range span, std::uint64_t origin, std::uint64_t pitch,
                                const StridedSet& pattern) {
  const std::uint64_t phase = origin % pitch;
  StridedSet turned;
  turned.addMoved(pattern, {pitch - phase, pitch}, 0);
  turned.addMoved(pattern, {0, pitch - phase}, phase);
  StridedSet set;
  set.add(span, {span, pitch, std::make_shared<const StridedSet>(std::move(turned))});
  return set;
}

void StridedSet::add(Range span) {
  if (span.empty()) return;
  if (!empty() && bands_.back().pitch == 0 && bands_.back().span.end == span.begin) {
    bands_.back().span.end = span.end;
  } else {
    bands_.push_back({span});
  }
}

void StridedSet::add(Range span, const Band& like) {
  const std::uint64_t pitch = like.pitch;
  if (pitch == 0) return add(span);
  const StridedSet& pattern = *like.pattern;
  if (pattern.empty() || span.empty()) return;
  if (pattern.bytes() == pitch) return add(span);
  if (span.size() / 2 <= pitch) return addRows(span, like);

  const Range head = (pattern & StridedSet(Range{span.begin % pitch, pitch})).hull();
  const Range tail = (pattern & StridedSet(Range{0, span.end % pitch})).hull();
  const Range tight{roundDown(span.begin, pitch) + (head.empty() ? pitch + pattern.hull().begin : head.begin),
                    roundDown(span.end, pitch) + (tail.empty() ? pattern.hull().end - pitch : tail.end)};
  bands_.push_back({tight, pitch, like.pattern});
}

void StridedSet::addRows(Range span, const Band& like) {
  for (std::uint64_t row = roundDown(span.begin, like.pitch); row < span.end; row += like.pitch) {
    const std::uint64_t begin = std::max(row, span.begin);
    addMoved(*like.pattern, {begin - row, std::min(like.pitch, span.end - row)}, begin);
  }
}

// The part of `set` in `from`, moved so that from.begin comes to `to`.
void StridedSet::addMoved(const StridedSet& set, Range from, std::uint64_t to) {
  for (const Band& band : set.bands_) {
    const Range inside = band.span & from;
    if (inside.empty()) continue;
    const Range span{inside.begin - from.begin + to, inside.end - from.begin + to};
    if (band.pitch == 0) {
      add(span);
      continue;
    }
    const std::uint64_t origin = to % band.pitch + band.pitch - from.begin % band.pitch;
    for (const Band& moved : repeated(span, origin, band.pitch, *band.pattern).bands_) {
      moved.pitch == 0 ? add(moved.span) : bands_.push_back(moved);
    }
  }
}

void StridedSet::addBoth(Range span, const Band& left, const Band& right, Keep keep) {
  const std::uint64_t pitch = std::max(left.pitch, right.pitch);
  if (pitch == 0) return add(keep(true, true) ? span : Range{});

  const std::uint64_t finer = std::min(left.pitch, right.pitch);
  const bool inStep = finer == 0 || pitch % finer == 0;
  const auto side = [&](const Band& band) {
    StridedSet set;
    if (band.pitch != pitch) {
      set.add(inStep ? Range{0, pitch} : span, band);
    } else if (inStep) {
      set = *band.pattern;
    } else {
      set.addRows(span, band);
    }
    return set;
  };
  StridedSet both = combine(side(left), side(right), keep);
  if (inStep) return add(span, {span, pitch, std::make_shared<const StridedSet>(std::move(both))});
  for (const Band& band : both.bands_) band.pitch == 0 ? add(band.span) : bands_.push_back(band);
}

StridedSet StridedSet::combine(const StridedSet& left, const StridedSet& right, Keep keep) {
  StridedSet result;
  auto first = left.bands_.begin(), second = right.bands_.begin();
  for (std::uint64_t at = 0; first != left.bands_.end() || second != right.bands_.end();) {
    const std::uint64_t leftFrom = first != left.bands_.end() ? std::max(first->span.begin, at) : UINT64_MAX;
    const std::uint64_t rightFrom =
        second != right.bands_.end() ? std::max(second->span.begin, at) : UINT64_MAX;
    const bool inLeft = leftFrom <= rightFrom, inRight = rightFrom <= leftFrom;
    at = std::min(inLeft ? first->span.end : leftFrom, inRight ? second->span.end : rightFrom);
    const Range span{std::min(leftFrom, rightFrom), at};
    if (inLeft && inRight) {
      result.addBoth(span, *first, *second, keep);
    } else if (keep(inLeft, inRight)) {
      result.add(span, inLeft ? *first : *second);
    }
    if (inLeft && first->span.end == at) ++first;
    if (inRight && second->span.end == at) ++second;
  }
  return result;
}

StridedSet StridedSet::operator|(const StridedSet& other) const {
  if (empty() || other.empty()) return empty() ? other : *this;
  return combine(*this, other, [](bool left, bool right) { return left || right; });
}

StridedSet StridedSet::operator&(const StridedSet& other) const {
  if (!hull().overlaps(other.hull())) return {};
  return combine(*this, other, [](bool left, bool right) { return left && right; });
}

StridedSet StridedSet::operator-(const StridedSet& other) const {
  if (!hull().overlaps(other.hull())) return *this;
  return combine(*this, other, [](bool left, bool right) { return left && !right; });
}

std::uint64_t StridedSet::total(std::uint64_t (*ofRun)(Range)) const {
  std::uint64_t sum = 0;
  for (const auto& [span, pitch, pattern] : bands_) {
    if (pitch == 0) {
      sum += ofRun(span);
      continue;
    }
    const Range whole = span.roundedIn(pitch);
    StridedSet head, tail;
    head.addRows({span.begin, std::min(whole.begin, span.end)}, {span, pitch, pattern});
    tail.addRows({std::max(whole.begin, whole.end), span.end}, {span, pitch, pattern});
    sum += head.total(ofRun) + whole.size() / pitch * pattern->total(ofRun) + tail.total(ofRun);
  }
  return sum;
}

std::uint64_t StridedSet::bytes() const {
  return total([](Range run) { return run.size(); });
}

std::uint64_t StridedSet::runCount() const {
  return total([](Range) { return std::uint64_t{1}; });
}

void StridedSet::appendRuns(Range within, std::uint64_t shift, RangeSet& out) const {
  for (const auto& [span, pitch, pattern] : bands_) {
    const Range inside = span & within;
    if (inside.empty()) continue;
    if (pitch == 0) {
      out.append({inside.begin + shift, inside.end + shift});
      continue;
    }
    for (std::uint64_t row = roundDown(inside.begin, pitch); row < inside.end; row += pitch)
      pattern->appendRuns({std::max(row, inside.begin) - row, inside.end - row}, shift + row, out);
  }
}

RangeSet StridedSet::runs() const {
  RangeSet out;
  appendRuns(hull(), 0, out);
  return out;
}

RangeSet StridedSet::spans() const {
  RangeSet out;
  for (const Band& band : bands_) out.append(band.span);
  return out;
}

std::uint64_t StridedSet::bytesInChunks(std::uint64_t chunk) const {
  RangeSet dense;
  std::uint64_t sparse = 0;
  for (const auto& [span, pitch, pattern] : bands_) {
    const std::uint64_t apart =
        pitch > chunk
            ? (span.size() / pitch + 1) * (pattern->bytesInChunks(chunk) + pattern->bands_.size() * chunk)
            : UINT64_MAX;
    if (apart < span.size()) {
      sparse += apart;
    } else {
      dense.append(span.roundedOut(chunk));
    }
  }
  return dense.bytes() + sparse;
}

}  // namespace adsm::partition
