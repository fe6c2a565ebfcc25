"""Work through a list in another process, which may crash or hang."""

import gc
import multiprocessing
import os
import signal
import sys
import traceback

_CPU_SECONDS = 30  # for one item
_SECONDS = 300


class Died(Exception):
    """The process ended while it worked on an item."""


def _work(function, items, pipe):
    gc.freeze()  # Or every full collection walks all that the framework has imported.
    for item in items:
        # Neither signal has a handler, so each ends the process even inside native code.
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        signal.alarm(_SECONDS)
        result = function(item)
        signal.alarm(0)
        sys.stdout.flush()
        pipe.send(result)


def isolated(function, items):
    """Yield `function(item)` for each item, or a `Died`. A new process then takes over the rest."""
    done = 0
    while done < len(items):
        reader, writer = multiprocessing.Pipe(duplex=False)
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            try:
                reader.close()
                _work(function, items[done:], writer)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        writer.close()
        try:
            while done < len(items):
                yield reader.recv()
                done += 1
        except EOFError:
            pass
        except GeneratorExit:  # The caller has seen enough.
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            reader.close()
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if done < len(items):
            done += 1
            if -status in (signal.SIGPROF, signal.SIGALRM):
                yield Died("It hangs")
            else:
                yield Died(f"It ends with {signal.Signals(-status).name if status < 0 else 'an error'}")
