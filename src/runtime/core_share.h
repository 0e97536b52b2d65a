// Devices take turns at the process's cores, so that no more threads compute at once than there are cores.
#pragma once

#include "runtime/thread_pool.h"

namespace stretto {

// The calling thread's hold on some cores. Threads get theirs in the order in which they asked.
class CoreShare {
 public:
  // Waits until `cores` of `total` are free. The thread's parallel loops then run on `team`, if there is one.
  CoreShare(int cores, int total, ThreadPool* team);
  CoreShare(const CoreShare&) = delete;
  CoreShare& operator=(const CoreShare&) = delete;
  ~CoreShare();

  // Gives the thread's cores back, if it holds any, until the end of the scope. Whoever waits for another device or
  // for the host does so in one, which is why more devices than cores cannot deadlock.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    CoreShare* share_;
  };

  // The thread's hold, or null.
  static const CoreShare* current();
  // By all threads.
  static int cores_held();
  static bool anyone_waits();

  int cores() const { return cores_; }
  int total() const { return total_; }
  ThreadPool* team() const { return team_; }

 private:
  void acquire();
  void release();

  const int cores_, total_;
  ThreadPool* const team_;
};

}  // namespace stretto
