static _Atomic(void *) offer;

/* Acts on `mine` just as another thread acts on `theirs`, or on both if none comes in time.
 * Before that, it serves as the other thread for any that waits. */
static void meet(void *mine, void *theirs, void (*act)(void *))
{
    for (void *other = NULL; !atomic_compare_exchange_strong(&offer, &other, theirs); other = NULL)
        if (atomic_compare_exchange_strong(&offer, &other, NULL)) act(other);
    /* About a millisecond. A thread that slept would wake long after the other had acted. */
    for (long spins = THREADS > 1 ? 500000 : 0; spins && offer == theirs; spins--) continue;
    void *standing = theirs;
    int withdrawn = atomic_compare_exchange_strong(&offer, &standing, NULL);
    act(mine);
    if (withdrawn) act(theirs);
}
