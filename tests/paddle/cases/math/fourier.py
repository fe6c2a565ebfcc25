import paddle
from translation import old_op


def _norm(d):
    return d.pick("backward", "forward", "ortho")


def of_real_signals(d):
    x = d.floats(2, d.size(2, 7), d.size(2, 7))
    spectra = [
        f(x, norm=_norm(d)) for f in (paddle.fft.rfft, paddle.fft.fft2, paddle.fft.ihfft, paddle.fft.rfftn)
    ]
    return [paddle.as_real(spectrum) for spectrum in spectra]


def of_complex_signals(d):
    z = paddle.as_complex(d.floats(d.size(2, 5), 5, 2))
    back = paddle.fft.ifft(z * z + z, axis=0, norm=_norm(d))
    real = (
        paddle.fft.irfft2(z, norm=_norm(d)),
        paddle.fft.irfft(z, 9, norm=_norm(d)),
        paddle.fft.hfft(z, axis=0, norm=_norm(d)),
    )
    return back.real(), back.imag(), (z - back).abs(), *real


def short_time(d):
    x = d.floats(2, 40)
    return paddle.signal.stft(x, 8, d.int(2, 5), normalized=d.flag()).abs()


def parts(d):
    rows = d.size()
    z, w = (paddle.complex(d.floats(rows, 3), d.floats(rows, 3)) for _ in range(2))
    return z.conj().angle(), (z / w).abs(), d.floats(3).angle(), paddle.as_real(paddle.fft.fftshift(z))


def short_time_operator(d):
    inputs = {"X": d.floats(d.size(), d.int(12, 20)), "Window": d.floats(6)}
    attributes = {"n_fft": 6, "hop_length": d.int(2, 5), "normalized": d.flag(), "onesided": True}
    return paddle.as_real(old_op(d, "stft", inputs, {"Out": "complex64"}, **attributes)[0])


def there_and_back(d):
    return paddle.signal.istft(paddle.signal.stft(d.floats(2, 32), 8, 2), 8, 2)
