#pragma once

#include <pthread.h>

namespace adsm::os {

// Calls a function when a thread ends, after the destructors of its thread_local objects. Unlike those it
// needs no allocation, and it does not run at exit.
class ThreadEnd {
 public:
  bool start(void (*function)(void* value)) { return pthread_key_create(&key_, function) == 0; }
  void arm(void* value) const { pthread_setspecific(key_, value); }

 private:
  pthread_key_t key_ = 0;
};

}  // namespace adsm::os
