// The algorithms and coefficients in this file are those of FDLIBM, which has this notice:
//
// Copyright (C) 1993, 2004 by Sun Microsystems, Inc. All rights reserved.
// Permission to use, copy, modify, and distribute this software is freely granted, provided that this notice is preserved.

// Package javamath has the functions whose last digit package math would get otherwise than Java. Java's StrictMath is
// defined as the C library FDLIBM, so its steps are repeated here. Converting a product to float64 forbids the compiler
// to fuse it with an addition, which would round differently.
package javamath

import "math"

const (
	ln2Hi = 6.93147180369123816490e-01
	ln2Lo = 1.90821492927058770002e-10
)

func high(x float64) int32 { return int32(math.Float64bits(x) >> 32) }

func withHigh(x float64, hi int32) float64 {
	return math.Float64frombits(uint64(hi)<<32 | uint64(uint32(math.Float64bits(x))))
}

// head is x without the lower half of its bits.
func head(x float64) float64 { return withHigh(0, high(x)) }

// polynomial takes the constant coefficient first.
func polynomial(x float64, coefficients ...float64) float64 {
	sum := coefficients[len(coefficients)-1]
	for i := len(coefficients) - 2; i >= 0; i-- {
		sum = coefficients[i] + float64(x*sum)
	}
	return sum
}

// split gives the power of two of a positive x, and the 20 bits after its leading one. It scales a subnormal x up.
func split(x float64) (normal float64, power, bits int32) {
	if x < 0x1p-1022 {
		x, power = x*0x1p54, -54
	}
	return x, power + high(x)>>20 - 1023, high(x) & 0xfffff
}

func isOrdinary(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

// Log is the natural logarithm.
func Log(x float64) float64 {
	if !isOrdinary(x) {
		return math.Log(x)
	}
	x, power, bits := split(x)
	halved := (bits + 0x95f64) & 0x100000
	f, k := withHigh(x, bits|(halved^0x3ff00000))-1, float64(power+halved>>20)
	hi, lo := float64(k*ln2Hi), float64(k*ln2Lo)
	if (2+bits)&0xfffff < 3 {
		return hi - ((float64(f*f*(0.5-float64(0.33333333333333333*f))) - lo) - f)
	}
	s := f / (2 + f)
	z := s * s
	w := z * z
	r := float64(z*polynomial(w, 6.666666666666735130e-01, 2.857142874366239149e-01, 1.818357216161805012e-01, 1.479819860511658591e-01)) +
		float64(w*polynomial(w, 3.999999999940941908e-01, 2.222219843214978396e-01, 1.531383769920937332e-01))
	if (bits-0x6147a)|(0x6b851-bits) > 0 {
		half := float64(0.5 * f * f)
		return hi - ((half - (float64(s*(half+r)) + lo)) - f)
	}
	return hi - ((float64(s*(f-r)) - lo) - f)
}

// Log10 is the decimal logarithm.
func Log10(x float64) float64 {
	if !isOrdinary(x) {
		return math.Log(x)
	}
	x, power, bits := split(x)
	below := -(power >> 31)
	k := float64(power + below)
	rest := float64(k*3.69423907715893078616e-13) + float64(4.34294481903251816668e-01*Log(withHigh(x, bits|(0x3ff-below)<<20)))
	return rest + float64(k*3.01029995663611771306e-01)
}

// expRemainder is what remains of r in the rational approximation of its exponential.
func expRemainder(r float64) float64 {
	t := r * r
	return r - float64(t*polynomial(t,
		1.66666666666666019037e-01, -2.77777777770155933842e-03, 6.61375632143793436117e-05, -1.65339022054652515390e-06, 4.13813679705723846039e-08))
}

// Exp is e to the power x.
func Exp(x float64) float64 {
	var k float64
	switch size := high(math.Abs(x)); {
	case x > 7.09782712893383973096e+02:
		return math.Inf(1)
	case x < -7.45133219101941108420e+02:
		return 0
	case size < 0x3e300000 || math.IsNaN(x):
		return 1 + x
	case size <= 0x3fd62e42:
		c := expRemainder(x)
		return 1 - (x*c/(c-2) - x)
	case size < 0x3ff0a2b2:
		k = math.Copysign(1, x)
	default:
		k = math.Trunc(float64(1.44269504088896338700e+00*x) + math.Copysign(0.5, x))
	}
	hi, lo := x-float64(k*ln2Hi), float64(k*ln2Lo)
	c := expRemainder(hi - lo)
	return math.Ldexp(1-((lo-(hi-lo)*c/(2-c))-hi), int(k))
}

// Pow is x to the power y.
func Pow(x, y float64) float64 {
	size := math.Abs(x)
	switch {
	case y == 2:
		return x * x
	case size == 1 && !isOrdinary(math.Abs(y)) && y != 0:
		return math.NaN()
	case size == 1 || !isOrdinary(size) || !isOrdinary(math.Abs(y)) || math.Abs(y) == 1 || y == 0.5 || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(size, y)
	}
	var logHi, logLo float64
	if t := size - 1; math.Abs(y) > 0x1.00000ffffffffp31 && math.Abs(t) <= 0x1p-20 {
		u := float64(1.44269502162933349609e+00 * t)
		v := float64(t*1.92596299112661746887e-08) - float64(t*t*(0.5-float64(t*(0.3333333333333333333333-t*0.25)))*1.44269504088896338700e+00)
		logHi = head(u + v)
		logLo = v - (logHi - u)
	} else {
		logHi, logLo = log2InParts(size)
	}
	return exp2OfParts(float64(head(y)*logHi), float64((y-head(y))*logHi)+float64(y*logLo))
}

func log2InParts(x float64) (hi, lo float64) {
	x, power, bits := split(x)
	top, centre, centreHi, centreLo := bits|0x3ff00000, 1.0, 0.0, 0.0
	if bits >= 0xbb67a {
		top, power = top-0x100000, power+1
	} else if bits > 0x3988e {
		centre, centreHi, centreLo = 1.5, 5.84962487220764160156e-01, 1.35003920212974897128e-08
	}
	x = withHigh(x, top)
	u, v := x-centre, 1/(x+centre)
	s := float64(u * v)
	sHi, tHi := head(s), withHigh(0, (top>>1|0x20000000)+0x80000+int32(2*(centre-1))<<18)
	sLo := float64(v * ((u - float64(sHi*tHi)) - float64(sHi*(x-(tHi-centre)))))
	square := s * s
	r := float64(square*square*polynomial(square, 5.99999999999994648725e-01, 4.28571428578550184252e-01, 3.33333329818377432918e-01,
		2.72728123808534006489e-01, 2.30660745775561754067e-01, 2.06975017800338417784e-01)) + float64(sLo*(sHi+s))
	square = float64(sHi * sHi)
	tHi = head(3 + square + r)
	u, v = float64(sHi*tHi), float64(sLo*tHi)+float64((r-((tHi-3)-square))*s)
	pHi := head(u + v)
	zHi := float64(9.61796700954437255859e-01 * pHi)
	zLo := float64(-7.02846165095275826516e-09*pHi) + float64((v-(pHi-u))*9.61796693925975554329e-01) + centreLo
	hi = head(zHi + zLo + centreHi + float64(power))
	return hi, zLo - (((hi - float64(power)) - centreHi) - zHi)
}

func exp2OfParts(hi, lo float64) float64 {
	var n float64
	switch z := lo + hi; {
	case z > 1024 || z == 1024 && lo+8.0085662595372944372e-017 > z-hi:
		return math.Inf(1)
	case z < -1075 || z == -1075 && lo <= z-hi:
		return 0
	case high(math.Abs(z)) > 0x3fe00000:
		n = math.Round(head(z))
		hi -= n
	}
	t := head(lo + hi)
	u, v := float64(t*6.93147182464599609375e-01), float64((lo-(t-hi))*6.93147180559945286227e-01)+float64(t*-1.90465429995776804525e-09)
	z := u + v
	w, c := v-(z-u), expRemainder(z)
	return math.Ldexp(1-((z*c/(c-2)-(w+float64(z*w)))-z), int(n))
}

// Sinh is the hyperbolic sine.
func Sinh(x float64) float64 {
	size, half := math.Abs(x), math.Copysign(0.5, x)
	if size < 0x1p-28 {
		return x
	} else if t := math.Expm1(size); size < 1 {
		return half * (2*t - t*t/(t+1))
	} else if size < 22 {
		return half * (t + t/(t+1))
	}
	return math.Copysign(halfExp(size), x)
}

// Cosh is the hyperbolic cosine.
func Cosh(x float64) float64 {
	if x = math.Abs(x); high(x) < 0x3fd62e43 {
		t := math.Expm1(x)
		return 1 + t*t/(2*(1+t))
	} else if x < 22 {
		t := Exp(x)
		return 0.5*t + 0.5/t
	}
	return halfExp(x)
}

func halfExp(x float64) float64 {
	if high(x) < 0x40862e42 {
		return 0.5 * Exp(x)
	}
	root := Exp(0.5 * x)
	return 0.5 * root * root
}

// Tanh is the hyperbolic tangent.
func Tanh(x float64) float64 {
	switch size := math.Abs(x); {
	case size < 0x1p-55:
		return x
	case size >= 22:
		return math.Copysign(1, x)
	case size >= 1:
		return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
	default:
		t := math.Expm1(-2 * size)
		return math.Copysign(-t/(t+2), x)
	}
}

// Cbrt is the cube root.
func Cbrt(x float64) float64 {
	size := math.Abs(x)
	if !isOrdinary(size) {
		return x
	}
	t := withHigh(0, high(size)/3+715094163)
	if size < 0x1p-1022 {
		t = withHigh(size*0x1p54, high(size*0x1p54)/3+696219795)
	}
	s := 19.0/35 + float64(t*t/size*t)
	t *= 5.0/14 + 45.0/28/(s+99.0/70+-864.0/1225/s)
	t = withHigh(0, high(t)+1)
	r := size / (t * t)
	return math.Copysign(t+float64(t*((r-t)/(t+t+r))), x)
}

// Hypot is the length of the vector (x, y).
func Hypot(x, y float64) float64 {
	a, b, scale := max(math.Abs(x), math.Abs(y)), min(math.Abs(x), math.Abs(y)), 1.0
	switch {
	case !isOrdinary(a) || b == 0:
		return math.Hypot(x, y)
	case high(a)-high(b) > 0x3c00000:
		return a + b
	case a > 0x1.00000ffffffffp500:
		scale = 0x1p600
	case b < 0x1p-1022:
		scale = 0x1p-1022
	case b < 0x1p-500:
		scale = 0x1p-600
	}
	if a, b = a/scale, b/scale; a-b > b {
		return scale * math.Sqrt(float64(head(a)*head(a))-(float64(b*-b)-float64((a-head(a))*(a+head(a)))))
	}
	w, twice := a-b, head(2*a)
	return scale * math.Sqrt(float64(twice*head(b))-(float64(w*-w)-(float64(twice*(b-head(b)))+float64((2*a-twice)*b))))
}

const halfPiLo = 6.12323399573676603587e-17

// arcRatio is asin(x)/x - 1 for t, the square of x.
func arcRatio(t float64) float64 {
	return t * polynomial(t, 1.66666666666666657415e-01, -3.25565818622400915405e-01, 2.01212532134862925881e-01, -4.00555345006794114027e-02,
		7.91534994289814532176e-04, 3.47933107596021167570e-05) /
		polynomial(t, 1, -2.40339491173441421878e+00, 2.02094576023350569471e+00, -6.88283971605453293030e-01, 7.70381505559019352791e-02)
}

// Asin is the inverse sine.
func Asin(x float64) float64 {
	size := math.Abs(x)
	if size < 0.5 {
		return x + float64(x*arcRatio(x*x))
	}
	t := (1 - size) * 0.5
	s, r := math.Sqrt(t), arcRatio(t)
	if high(size) >= 0x3fef3333 {
		return math.Copysign(math.Pi/2-(2*(s+float64(s*r))-halfPiLo), x)
	}
	c := (t - float64(head(s)*head(s))) / (s + head(s))
	return math.Copysign(math.Pi/4-((float64(2*s*r)-(halfPiLo-2*c))-(math.Pi/4-2*head(s))), x)
}

// Acos is the inverse cosine.
func Acos(x float64) float64 {
	t := (1 - math.Abs(x)) * 0.5
	switch s := math.Sqrt(t); {
	case x == 1:
		return 0
	case math.Abs(x) < 0.5:
		return math.Pi/2 - (x - (halfPiLo - float64(x*arcRatio(x*x))))
	case x < 0:
		return math.Pi - 2*(s+(float64(arcRatio(t)*s)-halfPiLo))
	default:
		return 2 * (head(s) + (float64(arcRatio(t)*s) + (t-float64(head(s)*head(s)))/(s+head(s))))
	}
}

// Atan is the inverse tangent.
func Atan(x float64) float64 {
	var hi, lo float64 // the inverse tangent of the point that t is measured from
	t := math.Abs(x)
	switch {
	case t < 7.0/16:
	case t < 11.0/16:
		t, hi, lo = (2*t-1)/(2+t), 4.63647609000806093515e-01, 2.26987774529616870924e-17
	case t < 19.0/16:
		t, hi, lo = (t-1)/(t+1), math.Pi/4, halfPiLo/2
	case t < 39.0/16:
		t, hi, lo = (t-1.5)/(1+float64(1.5*t)), 9.82793723247329054082e-01, 1.39033110312309984516e-17
	default:
		t, hi, lo = -1/t, math.Pi/2, halfPiLo
	}
	z := t * t
	w := z * z
	sum := float64(z*polynomial(w, 3.33333333333329318027e-01, 1.42857142725034663711e-01, 9.09088713343650656196e-02, 6.66107313738753120669e-02,
		4.97687799461593236017e-02, 1.62858201153657823623e-02)) +
		float64(w*polynomial(w, -1.99999999998764832476e-01, -1.11111104054623557880e-01, -7.69187620504482999495e-02, -5.83357013379057348645e-02,
			-3.65315727442169155270e-02))
	return math.Copysign(hi-((float64(t*sum)-lo)-t), x)
}

// Atan2 is the angle of the vector (x, y).
func Atan2(y, x float64) float64 {
	if !isOrdinary(math.Abs(x)) || !isOrdinary(math.Abs(y)) {
		return math.Atan2(y, x)
	}
	angle := Atan(math.Abs(y / x))
	if x < 0 {
		angle = math.Pi - (angle - 2*halfPiLo)
	}
	return math.Copysign(angle, y)
}
