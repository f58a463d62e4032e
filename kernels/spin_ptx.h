// Work of known duration for programs that use only the driver API: spin_ns(uint64_t ns).
#pragma once

static const char SPIN_PTX[] = R"(.version 7.8
.target sm_75
.address_size 64
.visible .entry spin_ns(.param .u64 ns) {
  .reg .u64 %end, %now;
  .reg .pred %more;
  ld.param.u64 %end, [ns];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
AGAIN:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %more, %now, %end;
  @%more bra AGAIN;
  ret;
}
)";
