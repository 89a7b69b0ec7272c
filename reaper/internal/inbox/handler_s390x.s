#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R2, siginfo in R3 and ucontext in R4.

#define SYS_kill 37
#define SYS_exit_group 248
#define SIGCHLD 17
#define SI_TKILL -6
#define si_code 8
#define si_pid 16
#define uc_sigmask 384

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWZ  R2, R7
	MOVW   si_code(R3), R8
	CMPBGT R8, $0, ours
	MOVW   ·ownPID(SB), R8
	MOVW   si_pid(R3), R9
	CMPBNE R8, R9, block

ours:
	MOVD   $·runtimeHandlers(SB), R8
	SLD    $3, R7, R9
	MOVD   (R8)(R9*1), R8
	CMPBEQ R8, $0, noHandler
	BR     (R8)

noHandler:
	MOVW   si_code(R3), R8
	CMPBNE R8, $SI_TKILL, block
	ADD    $128, R7, R2
	MOVD   $SYS_exit_group, R1
	SYSCALL

block:
	CMPBNE R7, $const_blockSignal, other
	MOVD   ·takenAndBlockSignal(SB), R5
	MOVD   $·maskedThreads(SB), R9
	MOVWZ  (R9), R8
	ADD    $1, R8
	MOVW   R8, (R9)
	MOVD   $const_blockSignal, R3
	BR     raise

other:
	MOVD ·taken(SB), R5
	MOVD $·caught(SB), R8
	SLD  $2, R7, R9
	MOVD $1, R7
	MOVW R7, (R8)(R9*1)
	MOVD $SIGCHLD, R3

raise:
	MOVD uc_sigmask(R4), R8
	OR   R5, R8
	MOVD R8, uc_sigmask(R4)
	MOVW ·ownPID(SB), R2
	MOVD $SYS_kill, R1
	SYSCALL
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R7
	MOVD R7, ret+0(FP)
	RET
