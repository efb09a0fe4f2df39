#include "libadsm/memory/ledger.hpp"

#include <functional>

#include "libadsm/trace/stopwatch.hpp"

namespace adsm::memory {

void Ledger::add(Region& region, const os::Stack& callers) {
  region.story = std::make_shared<Story>();
  Story& story = *region.story;
  story.tag = {++count_, sites_.numberOf(callers)};
  story.size = region.bytes.size();
  story.region_ = &region;

  if (mapped_.size() < mostMapped) return mapped_.push_back(region.story);
  std::shared_ptr<Story>& smallest = *std::ranges::min_element(mapped_, {}, &Story::size);
  if (smallest->size >= story.size) return;
  smallest->map = {};
  smallest = region.story;
}

void Ledger::remove(Region& region) {
  if (!region.story) return;
  look();
  Story& story = *region.story;
  story.size = region.bytes.size();
  story.region_ = nullptr;
  story.fetched_ = RangeMap(false);
  if (!story.map.empty()) addRow(story);
  freed_.push_back(std::move(region.story));
  if (freed_.size() >= 2 * mostTold) keepCostliest(freed_);
}

void Ledger::noteCopy(const Region* region, Place from, Place to, const RangeSet& ranges) {
  if (region == nullptr || !region->story) return;
  Story& story = *region->story;
  if (from != host && to != host) {
    story.deviceToDeviceBytes += ranges.bytes();
    return;
  }
  (to == host ? story.deviceToHostBytes : story.hostToDeviceBytes) += ranges.bytes();
  std::uint64_t returning = 0;
  for (const Range range : ranges) {
    if (from == host) returning += story.fetched_.where(range, std::identity{}).bytes();
    story.fetched_.assign(range, to == host);
  }
  story.bouncedBytes += returning;
  if (returning != 0 && std::exchange(story.lastWentToHost_, false)) ++story.bounces;
  story.lastWentToHost_ |= to == host;
}

void Ledger::look() {
  for (const std::shared_ptr<Story>& story : mapped_) {
    if (story->region_ == nullptr) continue;
    const std::uint64_t version = story->region_->holders.version();
    if (std::exchange(story->mappedVersion_, version) != version) addRow(*story);
  }
}

// Rows that come faster than the spacing replace each other, and the spacing grows whenever the map is full.
void Ledger::addRow(Story& story) {
  std::vector<Story::Row>& map = story.map;
  Story::Row row{.time = std::max(trace::now(), map.empty() ? 0 : map.back().time)};
  if (story.region_ != nullptr) {
    const Range bytes = story.region_->bytes;
    story.size = bytes.size();
    for (std::size_t slice = 0; slice < Story::slices; ++slice) {
      // Enough for a row of a matrix that is split by columns, and little enough to be quick.
      constexpr std::uint64_t mostLookedAt = 128 << 10;
      const std::uint64_t begin = bytes.begin + bytes.size() * slice / Story::slices;
      const Range sample{begin,
                         begin + std::clamp<std::uint64_t>(bytes.size() / Story::slices, 1, mostLookedAt)};
      story.region_->holders.forEach(sample, [&](Range, Holders holders) {
        if (!holders.isNeverWritten())
          row.holders[slice] |= holders.devices() << 1 | (holders.has(host) ? 1 : 0);
      });
    }
  }
  if (!map.empty() && map.back().holders == row.holders) return;
  const auto append = [&story](std::vector<Story::Row>& rows, const Story::Row& next) {
    if (rows.size() > 1 && rows.back().time / story.rowSpacing_ == next.time / story.rowSpacing_)
      rows.pop_back();
    rows.push_back(next);
  };
  append(map, row);
  while (map.size() > Story::mostRows) {
    story.rowSpacing_ *= 2;
    for (const Story::Row& old : std::exchange(map, {})) append(map, old);
  }
}

void Ledger::keepCostliest(Stories& stories) {
  std::ranges::sort(stories, std::greater(), [](const std::shared_ptr<Story>& story) {
    return std::tuple(story->bouncedBytes, story->traffic(), ~story->tag.number);
  });
  stories.resize(std::min(stories.size(), mostTold));
}

std::vector<const Story*> Ledger::stories(Directory& directory) const {
  Stories others = freed_;
  directory.forEachEvenIfFreed([&](const Region& region) {
    if (region.story) others.push_back(region.story);
  });
  std::erase_if(others, [this](const std::shared_ptr<Story>& story) {
    return story->traffic() == 0 || std::ranges::find(mapped_, story) != mapped_.end();
  });
  keepCostliest(others);
  std::vector<const Story*> all;
  for (const Stories* some : {&mapped_, &std::as_const(others)}) {
    for (const std::shared_ptr<Story>& story : *some) all.push_back(story.get());
  }
  std::ranges::sort(all, {}, [](const Story* story) { return story->tag.number; });
  return all;
}

}  // namespace adsm::memory
