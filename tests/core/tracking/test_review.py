from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.review import Review


def test_the_summary_names_the_losses_and_the_least_sure_frames():
    review = Review()
    for frame in range(100):
        status = "lost" if frame == 7 or 60 <= frame < 70 else "tracked"
        review.add(frame, Result(Box(0, 0, 1, 1), {30: 0.6, 31: 0.4}.get(frame, 1.0), status))
    assert str(review) == "found in 89 of 100 frames; lost in 7, 60-69; check frames 8, 31, 70"
