// QR decomposition by Householder reflections, as loops of ordinary operations. Both functions are batched, and follow
// LAPACK's conventions. A step touches the whole matrix, which suits small ones.
#pragma once

#include "ir/builder.h"

namespace stretto::bytecode {

// As geqrf: a matrix with R on and above its diagonal and the reflectors below, and the reflectors' scales.
Builder::Values householder_qr(Builder& builder, Builder::Value matrix);

// As orgqr: the leading columns of Q.
Builder::Value householder_product(Builder& builder, Builder::Value reflectors, Builder::Value scales);

}  // namespace stretto::bytecode
