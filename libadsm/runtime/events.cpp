#include <fmt/format.h>

#include "libadsm/runtime/context.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

std::shared_ptr<Event> findEvent(const Session& session, CUevent handle) {
  const auto found = session->streams->events.find(handle);
  if (found == session->streams->events.end()) {
    throw Error(adsmErrorInvalidHandle,
                fmt::format("{} is not an event, or was destroyed", fmt::ptr(handle)));
  }
  return found->second;
}

// Records the driver's own event, which gives the time, and which foreign code can wait for.
transfer::Fence stamp(const Session& session, CUevent handle, transfer::Queue& queue,
                      const transfer::FenceSet& after) {
  CUstream stream = queue.begin(after);
  session.machine().check(session.machine()[0].use().EventRecord(handle, stream), "record an event");
  const transfer::Fence done = queue.end();
  if (session->mayHaveForeignWork) queue.eventFor(done.position);
  return done;
}

// Behind a host function, the stamp is one too, so that recording never blocks.
void stampLater(Session& session, CUevent handle, const std::shared_ptr<Event>& event, Stream& stream) {
  addHostTask(session, stream, [handle, event, recording = event->recordings](const Error* failure) {
    Session later(Session::Needs::memory, trace::Activity::none);
    if (failure != nullptr || event->recordings != recording) return;
    try {
      transfer::FenceSet done;
      done.add(stamp(later, handle, later.machine()[0].stamps(), {}));
      later.wait(done);
    } catch (const Error&) {
      return;  // it is sticky, so the program's next call reports it
    }
  });
}

bool isDone(Event& event) {
  return event.frontier.fences.poll() && event.frontier.tasksAreDone();
}

}  // namespace

CUevent createEvent(unsigned flags) {
  const Session session;
  CUevent handle = nullptr;
  session.machine().check(session.machine()[0].use().EventCreate(&handle, flags), "create an event");
  session->streams->events[handle] = std::make_shared<Event>(Event{.flags = flags});
  return handle;
}

void destroyEvent(CUevent event) {
  const Session session;
  ++findEvent(session, event)->recordings;
  session->streams->events.erase(event);
  session.machine().check(session.machine()[0].use().EventDestroy(event), "destroy an event");
}

void recordEvent(CUevent handle, CUstream streamHandle) {
  Session session;
  const std::shared_ptr<Event> event = findEvent(session, handle);
  Stream& stream = session->streams->join(streamHandle);
  ++event->recordings;
  const bool timed = (event->flags & CU_EVENT_DISABLE_TIMING) == 0;
  if (!stream.frontier.tasksAreDone()) {
    if (timed) stampLater(session, handle, event, stream);
  } else if (timed || session->mayHaveForeignWork) {
    // As a barrier, or other devices would start what is being timed before the clock does.
    stream.append(stamp(session, handle, stream.queue(session.machine()[0]), stream.frontier.fences), true);
  }
  event->frontier = stream.frontier;
  // Or the repeats of a launch that follow would share one driver event with this point.
  for (const transfer::Fence fence : event->frontier.fences) {
    if (!fence.knownDone()) fence.queue->eventFor(fence.position);
  }
}

void waitForEvent(CUstream streamHandle, CUevent handle) {
  const Session session;
  const Frontier& awaited = findEvent(session, handle)->frontier;
  Stream& stream = session->streams->join(streamHandle);
  stream.frontier.add(awaited);
  stream.barrier.add(awaited.fences);
  if (session->mayHaveForeignWork) stream.queue(session.machine()[0]).begin(awaited.fences);
}

void synchronizeEvent(CUevent event) {
  Session session;
  waitForFrontier(session, findEvent(session, event)->frontier);
}

bool eventIsDone(CUevent event) {
  const Session session;
  return isDone(*findEvent(session, event));
}

float elapsedMilliseconds(CUevent start, CUevent end) {
  const Session session;
  for (CUevent handle : {start, end}) {
    const std::shared_ptr<Event> event = findEvent(session, handle);
    if (event->recordings == 0 || (event->flags & CU_EVENT_DISABLE_TIMING) != 0) {
      throw Error(adsmErrorInvalidHandle,
                  "an event has no time: it was never recorded, or has timing disabled");
    }
  }
  if (!isDone(*findEvent(session, start)) || !isDone(*findEvent(session, end))) {
    throw Error(adsmErrorNotReady, "an event has not happened yet");
  }
  if (static std::atomic_flag told; session.machine().driver().isModelled() && !told.test_and_set())
    os::say(fmt::format("the times between events are modelled ({}), not measured", session->settings.model)
                .c_str());
  float milliseconds = 0;
  session.machine().check(session.machine()[0].use().EventElapsedTime(&milliseconds, start, end),
                          "time two events");
  return milliseconds;
}

}  // namespace adsm::runtime
