def penalty(w):
    print "penalty"
    return w * w
