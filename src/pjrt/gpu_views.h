// Arrays in a GPU's memory that Stretto shares with another library, as DLPack does.
#pragma once

#include "runtime/storage.h"

namespace stretto::pjrt {

// jaxlib hands Python a buffer's address but not the buffer. So the one whose address this thread asked for last is
// noted, and Python may then hold it: it is neither freed nor donated until it is let go.
void note_addressed(const Storage::Ref& storage);
Storage::Ref* hold_addressed();
void let_go(Storage::Ref* held);

}  // namespace stretto::pjrt
